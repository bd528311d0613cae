/* WAVE, the words of --each, the cache's pruning, and the second wall as native code meets it. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "wasi/wall.h"
#include "wasi/wave.h"
#include "wasi/words.h"

#undef fail
#include <cmocka.h>

#include "skip.h"

#define OF(kind) wit_type_new(WASMTIME_COMPONENT_##kind)

static struct wit_type *with(struct wit_type *type, const char *name, struct wit_type *member)
{
    wit_type_add(type, name, strlen(name), member);
    return type;
}

static struct wit_type *option(struct wit_type *payload)
{
    return with(with(OF(OPTION), "none", NULL), "some", payload);
}

/* `cases` has an argument, then how it prints or a part of its error, and so on. */
static void check_values(struct wit_type *type, const char *const *cases)
{
    struct wit_type *parameters = with(OF(TUPLE), "x", type);
    for (; *cases != NULL; cases += 2) {
        struct error error;
        AUTO_FREE char *text = str_format("(%s)", cases[0]);
        AUTO_ARGUMENTS struct wave_arguments arguments = {0};
        AUTO_TEXT struct text printed = {0};
        if (wave_parse(text, strlen(text), parameters, &arguments, &error) == 0) {
            wave_print(&printed, arguments.values.data);
            assert_string_equal(printed.data, cases[1]);
        } else if (cases[1][0] != '!' || strstr(error.text, cases[1] + 1) == NULL) {
            fail_msg("%s: %s", text, error.text);
        }
    }
    wit_type_free(parameters);
}

#define VALUES(type, ...) check_values(type, (const char *const[]){__VA_ARGS__, NULL})

static void numbers_stay_within_their_types(void **state)
{
    (void)state;
    VALUES(OF(S8), "-128", "-128", "127", "127", "128", "!an s8", "-129", "!an s8", "-", "!an s8");
    VALUES(OF(U8), "255", "255", "256", "!a u8", "-0", "!a u8", "1.0", "!a u8", "0x1", "!a u8");
    VALUES(OF(U64), "18446744073709551616", "!a u64");
    VALUES(OF(S64), "9223372036854775808", "!an s64");
    VALUES(OF(F32), "0.1", "0.1", "16777217", "16777216", "1e39", "!an f32", "nan", "nan");
    VALUES(OF(F64), "0.30000000000000004", "0.30000000000000004", "-0", "-0", "0x1p3", "!an f64");
    VALUES(OF(BOOL), " true ", "true", "1", "!true or false");
}

static void text_is_unicode_and_prints_harmlessly(void **state)
{
    (void)state;
    VALUES(OF(STRING), "\"\\u{0}\\u{202e}\x7f'\"", "\"\\u{0}\\u{202e}\\u{7f}'\"", "\"open",
           "!closing quote", "\"\\q\"", "!\\u{HEX}", "\"\\u{d800}\"", "!\\u{HEX}", "\"\xc0\x80\"",
           "!UTF-8", "bare", "!double quotes");
    VALUES(OF(CHAR), "'\\''", "'\\''", "'\\u{1F600}'", "'\xf0\x9f\x98\x80'", "'ab'",
           "!closing quote");
}

static void compound_values_take_their_short_forms(void **state)
{
    (void)state;
    VALUES(option(OF(U8)), "1", "some(1)", "", "none", "some(1", "!')'");
    VALUES(option(option(OF(U8))), "some(1)", "some(some(1))", "1", "!none or some");
    VALUES(with(OF(LIST), "", OF(U8)), "[1,2,],", "[1, 2]", "[1 2]", "!']'", "[], 1", "!')'");
    VALUES(with(with(OF(RECORD), "a", OF(U8)), "b", option(OF(U8))), "{b: 2, a: 1}",
           "{a: 1, b: some(2)}", "{a: 1}", "{a: 1, b: none}", "{:}", "!a is missing",
           "{a: 1, a: 2}", "!a is given twice", "{c: 1}", "!a or b");
    VALUES(with(with(OF(FLAGS), "r", NULL), "w", NULL), "{}", "{}", "{r, w, r}", "!twice");
}

static void a_line_splits_as_in_a_shell(void **state)
{
    (void)state;
    struct error error;
    AUTO_STRLIST struct strlist words = {0};
    static const char line[] = " a\t''  b'\\ '\"\\\"\\n$X\"\\ c *";
    assert_int_equal(words_split(line, strlen(line), &words, &error), 0);
    assert_int_equal(words.count, 4);
    assert_string_equal(words.items[1], "");
    assert_string_equal(words.items[2], "b\\ \"\\n$X c");
    assert_string_equal(words.items[3], "*");
    assert_int_equal(words_split("'a", 2, &words, &error), -1);
    assert_int_equal(words_split("a\\", 2, &words, &error), -1);
    assert_int_equal(words_split("a\0b", 3, &words, &error), -1);
}

static int make_room(void **state)
{
    struct error error;
    char name[] = "/tmp/cordon-wasi.XXXXXX";
    *state = mkdtemp(name) ? realpath(name, NULL) : NULL;
    return *state == NULL || chdir(*state) || mkdir("in", 0700) || mkdir("out", 0700) ||
           file_replace(AT_FDCWD, "in/file", "", 0, &error) ||
           file_replace(AT_FDCWD, "secret", "0123456789abcdef0123456789abcdef", 32, &error);
}

static int remove_room(void **state)
{
    struct error error;
    AUTO_FREE char *room = *state;
    return chdir("/") || tree_remove(AT_FDCWD, room, &error);
}

static void the_cache_drops_what_was_used_longest_ago(void **state)
{
    (void)state;
    const struct cache cache = {"in", "secret"};
    AUTO_STRLIST struct strlist names = {0};
    AUTO_TEXT struct text code = {0};
    for (int i = 0; i < 3; i++) {
        text_truncate(&code, 0);
        text_addf(&code, "%1000d", i);
        strlist_adopt(&names, cache_name(&code, "1"));
        cache_store(&cache, names.items[i], &code, 2500);
        AUTO_FREE char *path = path_join("in", names.items[i]);
        assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{9 - i}, {0}}, 0), 0);
    }
    for (size_t i = 0; i < 3; i++) {
        text_free(&code);
        assert_int_equal(cache_find(&cache, names.items[i], &code), i != 1);
    }
    assert_int_equal(access("in/file", F_OK), 0);
}

enum {
    READ_GRANTED = 1 << 0,
    WRITE_GRANTED = 1 << 1,
    READ_OTHER = 1 << 2,
    WRITE_READ_ONLY = 1 << 3,
    SOCKET = 1 << 4,
    SIGNAL = 1 << 5,
    FORK = 1 << 6,
    EXEC = 1 << 7,
};

static _Noreturn void try_everything(pid_t parent)
{
    int worked =
        (open("in/file", O_RDONLY) >= 0) * READ_GRANTED |
        (open("out/new", O_WRONLY | O_CREAT, 0600) >= 0) * WRITE_GRANTED |
        (open("secret", O_RDONLY) >= 0) * READ_OTHER |
        (open("in/file", O_WRONLY) >= 0) * WRITE_READ_ONLY |
        (socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || socket(AF_INET, SOCK_DGRAM, 0) >= 0) * SOCKET |
        (kill(parent, 0) == 0 || syscall(SYS_tgkill, parent, parent, 0) == 0) * SIGNAL;
    long child = syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (child == 0)
        _exit(0);
    /* Only a call that gets past the filter finds that there is no such file. */
    execv("missing", (char *[]){"missing", NULL});
    _exit(worked | (child > 0) * FORK | (errno == ENOENT) * EXEC);
}

static int what_works(const struct layout *layout)
{
    const pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        struct error error;
        struct best_effort effort = {0};
        if (layout != NULL && wall_raise(&(struct jail){layout}, &effort, &error) < 0)
            abort();
        try_everything(parent);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void native_code_behind_the_wall_has_only_the_grants(void **state)
{
    if (!kernel_has_landlock())
        SKIP("this kernel has no Landlock");
    AUTO_FREE char *in = path_join(*state, "in");
    AUTO_FREE char *out = path_join(*state, "out");
    struct area areas[] = {{in, in, S_IFDIR}, {out, out, S_IFDIR, true}};
    assert_int_equal(what_works(NULL), 0xff);
    assert_int_equal(what_works(&(struct layout){.areas = {areas, 2}}),
                     READ_GRANTED | WRITE_GRANTED);
    assert_int_equal(what_works(&(struct layout){.areas = {areas, 1}}), READ_GRANTED);
    assert_int_equal(what_works(&(struct layout){.areas = {areas, 0}}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_stay_within_their_types),
        cmocka_unit_test(text_is_unicode_and_prints_harmlessly),
        cmocka_unit_test(compound_values_take_their_short_forms),
        cmocka_unit_test(a_line_splits_as_in_a_shell),
        cmocka_unit_test_setup_teardown(the_cache_drops_what_was_used_longest_ago, make_room,
                                        remove_room),
        cmocka_unit_test_setup_teardown(native_code_behind_the_wall_has_only_the_grants, make_room,
                                        remove_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
