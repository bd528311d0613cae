/* lib/base: quantities, escaping, paths, the cursor, and removing trees. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/tool.h"
#include "base/units.h"
#include "unit.h"

static struct error error;

TEST(quantities_are_read_as_people_write_them)
{
    static const struct {
        int (*parse)(const char *, uint64_t *, struct error *);
        const char *string;
        uint64_t value;
    } good[] = {
        {parse_size, "512M", 512 << 20},   {parse_size, "512MiB", 512 << 20},
        {parse_size, "512 mb", 512 << 20}, {parse_size, "1.5G", 3 << 29},
        {parse_size, "4096", 4096},        {parse_duration, "15", 15000},
        {parse_duration, "15s", 15000},    {parse_duration, "2m", 120000},
        {parse_duration, "250ms", 250},    {parse_duration, ".0001", 1},
        {parse_thousandths, "0.5", 500},
    };
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        uint64_t value;
        assert_int_equal(good[i].parse(good[i].string, &value, &error), 0);
        assert_int_equal(value, good[i].value);
    }
}

TEST(doubtful_quantities_are_refused)
{
    static const char *const bad[] = {"",    "M",     "-1",        "1,5G",
                                      "1.5", "1.",    "1e3",       "0x10",
                                      "5 x", "1k,kb", "99999999T", "18446744073709551616"};
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_size(bad[i], &value, &error), -1);
    assert_int_equal(parse_number("11", 1, 10, &value, &error), -1);
    assert_int_equal(parse_duration("1m30s", &value, &error), -1);
}

static void expect_escaped(void (*add)(struct text *, const char *), const char *string,
                           const char *expected)
{
    AUTO_TEXT struct text text = {0};
    add(&text, string);
    assert_string_equal(text_string(&text), expected);
}

TEST(text_stays_text)
{
    expect_escaped(text_add_json, "a\"\\\n\xc3\xa9\xff", "\"a\\\"\\\\\\u000a\xc3\xa9\\ufffd\"");
    expect_escaped(text_add_json, "\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\"");
    expect_escaped(text_add_printable, "\033[2J\xc2\x9b\xc3\xa9", "\\x1b[2J\\xc2\\x9b\xc3\xa9");
    expect_escaped(text_add_printable, "\xc0\xaf", "\\xc0\\xaf");
    expect_escaped(text_add_shell, "a/b-c.d", "a/b-c.d");
    expect_escaped(text_add_shell, "", "''");
    expect_escaped(text_add_shell, "it's $x", "'it'\\''s $x'");
}

TEST(a_path_is_below_a_directory_only_at_a_slash)
{
    assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/a", "/"), "a");
    assert_null(path_below("/ab", "/a"));
    assert_true(path_compare("/a/b", "/a-b") < 0);
    assert_true(path_compare("/a", "/a/b") < 0);
}

TEST(a_cursor_stays_overrun)
{
    struct cursor cursor = cursor_over("\1\2\3ab", 5);
    assert_int_equal(cursor_be(&cursor, 2), 0x102);
    assert_null(cursor_string(&cursor));
    assert_true(cursor.overrun);
    assert_int_equal(cursor_le(&cursor, 1), 0);
    assert_true(cursor_slice(&cursor, 0).overrun);
}

TEST(a_tree_is_removed_at_any_depth_and_mode_without_following_links)
{
    AUTO_FREE char *top = str_format("%s/cordon-unit.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(top));
    AUTO_CLOSE int base = open(top, O_RDONLY | O_CLOEXEC);
    assert_int_equal(directory_make(base, "kept/file", 0700, &error), 0);
    AUTO_FREE char *kept = path_join(top, "kept");
    int fd = dup(base);
    for (int depth = 0; depth < 3000; depth++) {
        assert_int_equal(mkdirat(fd, "0", 0700), 0);
        int deeper = openat(fd, "0", O_RDONLY | O_CLOEXEC);
        assert_int_equal(symlinkat(kept, deeper, "1"), 0);
        assert_int_equal(depth > 0 ? fchmod(fd, 0) : 0, 0);
        close(fd);
        fd = deeper;
    }
    close(fd);
    assert_int_equal(tree_remove(base, "0", &error), 0);
    assert_int_equal(faccessat(base, "0", F_OK, 0), -1);
    assert_int_equal(faccessat(base, "kept/file", F_OK, 0), 0);
    assert_int_equal(tree_remove(AT_FDCWD, top, &error), 0);
}

TEST(a_helper_may_fill_both_pipes_and_its_status_survives_an_ignored_sigchld)
{
    AUTO_TEXT struct text output = {0};
    AUTO_TEXT struct text errors = {0};
    char *words[] = {"/bin/sh", "-c", "printf %200000s >&2; cat; pwd; exit 3", NULL};
    signal(SIGCHLD, SIG_IGN);
    assert_int_equal(tool_capture(&(struct tool_call){words, NULL, "/", &output, &errors}, &error),
                     3);
    assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
    assert_string_equal(output.data, "/\n");
    assert_int_equal(errors.length, 200000);

    assert_int_equal(
        tool_try((char *[]){"/bin/sh", "-c", "echo why >&2; false", NULL}, NULL, &error), -1);
    assert_string_equal(error.text, "why");
    assert_int_equal(tool_try((char *[]){"/absent", NULL}, NULL, &error), -1);
    assert_string_equal(error.text, "cannot run /absent: No such file or directory");
}

TEST(json_nests_and_a_string_never_passes_for_a_bracket)
{
    AUTO_TEXT struct text out = {0};
    json_begin_object(&out, NULL);
    json_begin_array(&out, "a\"");
    json_add_string(&out, NULL, "[");
    json_add_string(&out, NULL, "\n");
    json_begin_object(&out, NULL);
    json_end_object(&out);
    json_add_number(&out, NULL, INT64_MIN);
    json_end_array(&out);
    json_add_bool(&out, "b", false);
    json_end_object(&out);
    assert_string_equal(out.data,
                        "{\"a\\\"\":[\"[\",\"\\u000a\",{},-9223372036854775808],\"b\":false}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_are_read_as_people_write_them),
        cmocka_unit_test(doubtful_quantities_are_refused),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(json_nests_and_a_string_never_passes_for_a_bracket),
        cmocka_unit_test(a_path_is_below_a_directory_only_at_a_slash),
        cmocka_unit_test(a_cursor_stays_overrun),
        cmocka_unit_test(a_tree_is_removed_at_any_depth_and_mode_without_following_links),
        cmocka_unit_test(a_helper_may_fill_both_pipes_and_its_status_survives_an_ignored_sigchld),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
