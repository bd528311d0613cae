/* The pure parts of writing back: what a name means, and the verdict on an entry. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_clock.h"
#include "changes/host.h"

static void names_have_one_meaning(void **state)
{
    (void)state;
    static const struct {
        const char *raw;
        enum refusal refusal;
        enum name_kind kind;
        const char *path;
    } cases[] = {
        {"./", REFUSAL_NONE, NAME_PLAIN, ""},
        {"./a//b/./c/", REFUSAL_NONE, NAME_PLAIN, "a/b/c"},
        {"a/...", REFUSAL_NONE, NAME_PLAIN, "a/..."},
        {"a.wh.b", REFUSAL_NONE, NAME_PLAIN, "a.wh.b"},
        {"a/.wh.b", REFUSAL_NONE, NAME_WHITEOUT, "a/b"},
        {"a/.wh..wh..opq", REFUSAL_NONE, NAME_OPAQUE, "a"},
        {".wh..wh..opq", REFUSAL_NONE, NAME_OPAQUE, ""},
        {"/a", REFUSAL_OUTSIDE, NAME_PLAIN, "a"},
        {"a/../b", REFUSAL_OUTSIDE, NAME_PLAIN, "b"},
        {"a/../..", REFUSAL_OUTSIDE, NAME_LEAVES_ROOT},
        {".wh.", REFUSAL_NAME, NAME_RESERVED},
        {"a/.wh..", REFUSAL_NAME, NAME_RESERVED},
        {"a/.wh...", REFUSAL_NAME, NAME_RESERVED},
        {".wh.a/b", REFUSAL_NAME, NAME_RESERVED},
        {"a/.wh.b/.wh.c", REFUSAL_NAME, NAME_RESERVED},
        {".wh..wh.plnk", REFUSAL_NAME, NAME_RESERVED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct layer_name name;
        layer_name_parse(cases[i].raw, &name);
        assert_int_equal(name.kind, cases[i].kind);
        assert_int_equal(judge_name(&name), cases[i].refusal);
        if (cases[i].path != NULL)
            assert_string_equal(name.path, cases[i].path);
    }
}

static void the_longest_name_can_be_deleted(void **state)
{
    (void)state;
    char raw[NAME_MAX + 8];
    struct layer_name name;
    snprintf(raw, sizeof(raw), ".wh.%0*d", NAME_MAX, 0);
    layer_name_parse(raw, &name);
    assert_int_equal(name.kind, NAME_WHITEOUT);
    snprintf(raw, sizeof(raw), "%0*d", NAME_MAX + 1, 0);
    layer_name_parse(raw, &name);
    assert_int_equal(name.kind, NAME_TOO_LONG);
}

static void a_guarded_path_accepts_only_what_changes_nothing(void **state)
{
    (void)state;
    static const mode_t modes[] = {
        0, S_IFREG | 0644, S_IFDIR | 0755, S_IFDIR | 0777, S_IFLNK | 0777, S_IFIFO | 0644};
    for (size_t wanted = 0; wanted < COUNT_OF(modes); wanted++) {
        for (size_t there = 0; there < COUNT_OF(modes); there++) {
            struct entry_facts facts = {.name = "x",
                                        .mode = modes[wanted],
                                        .parent_type = S_IFDIR,
                                        .host_mode = modes[there]};
            const bool harmless = wanted == there && (wanted == 0 || S_ISDIR(facts.mode));
            assert_int_equal(judge_entry(&facts), REFUSAL_NONE);
            facts.protection = PROTECTION_HIDDEN;
            assert_int_equal(judge_entry(&facts), harmless ? REFUSAL_NONE : REFUSAL_HIDDEN);
            facts.protection = PROTECTION_READ_ONLY;
            assert_int_equal(judge_entry(&facts), harmless ? REFUSAL_NONE : REFUSAL_PROTECTED);
        }
    }
}

static void the_clock_parts_earlier_writes_from_later_ones(void **state)
{
    (void)state;
    for (int round = 0; round < 20; round++) {
        FILE *file = tmpfile();
        struct stat before, after;
        assert_int_equal(fstat(fileno(file), &before), 0);
        const struct workspace workspace = {.since = file_clock_mark()};
        assert_int_equal(write(fileno(file), "x", 1), 1);
        assert_int_equal(fstat(fileno(file), &after), 0);
        assert_true(before.st_ctim.tv_nsec == 0 ||
                    !is_recent(&workspace, stamp_of(&before).changed));
        assert_true(is_recent(&workspace, stamp_of(&after).changed));
        fclose(file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_have_one_meaning),
        cmocka_unit_test(the_longest_name_can_be_deleted),
        cmocka_unit_test(a_guarded_path_accepts_only_what_changes_nothing),
        cmocka_unit_test(the_clock_parts_earlier_writes_from_later_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
