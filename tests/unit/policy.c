/* lib/policy: the ways to spell a line, globs, the decisions, and tools' settings. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/text.h"
#include "git/layout.h"
#include "guard/guard.h"
#include "plan/mounts.h"
#include "policy/load.h"
#include "policy/profiles.h"
#include "unit.h"
#include "workspace/resolver.h"

static struct error error;

TEST(each_spelling_gives_the_clean_rule)
{
    static const struct {
        const char *text;
        enum key key;
        const char *value;
        uint64_t number;
    } cases[] = {
        {"[files]\r\nro = /a\r\n", KEY_RO, "/a"},
        {"[files]\rro = /a\r", KEY_RO, "/a"},
        {"\xef\xbb\xbf[files]\nro = /a", KEY_RO, "/a"},
        {"[files]\nrw = /b\n    ro = /a", KEY_RO, "/a"},
        {" [ FILES ] # c\n\tRo\t=\t/a\t", KEY_RO, "/a"},
        {"[files]\nro\xc2\xa0=\xc2\xa0/a\xc2\xa0", KEY_RO, "/a"},
        {"[files]\nro: /a:b=c", KEY_RO, "/a:b=c"},
        {"[files]\nro = \"/a #1; b\" ; why", KEY_RO, "/a #1; b"},
        {"[files]\nro = -'/a b'", KEY_RO, "/a b"},
        {"[files]\nro = /a;b#c, it's \xc3\xa9 # why", KEY_RO, "/a;b#c, it's \xc3\xa9"},
        {"[files]\nhide_untracked = a", KEY_HIDE_UNTRACKED, "a"},
        {"[env]\npass = A, \"B\"", KEY_PASS, "B"},
        {"[env]\nset = A = 'x # y' # why", KEY_SET, "A=x # y"},
        {"[env]\nset = A=", KEY_SET, "A="},
        {"[workspace]\nmode = Apply", KEY_MODE, "Apply", MODE_APPLY},
        {"[limits]\nmemory = 512 mb ;why", KEY_MEMORY, "512 mb", 512 << 20},
        {"[network]\nloopback = ON", KEY_LOOPBACK, "ON", 1},
        {"[network]\nloopback = \"false\"", KEY_LOOPBACK, "false", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_PLAN struct plan plan = {0};
        assert_int_equal(policy_add_text(&plan, "p", cases[i].text, strlen(cases[i].text), &error),
                         0);
        const struct rule *rule = plan_last(&plan, cases[i].key);
        assert_non_null(rule);
        assert_string_equal(rule->value, cases[i].value);
        assert_int_equal(rule->number, cases[i].number);
    }
}

TEST(each_doubtful_line_is_refused_with_its_number_and_cause)
{
    static const char *const cases[][2] = {
        {"ro = /a", "p:1: 'ro' belongs under [files]"},
        {"[files\n", "p:1: the section's name lacks"},
        {"[files] ro = /a", "p:1: text follows"},
        {"[files]\r\n\r\n/a\r\n", "p:3: expected 'key = value'"},
        {"[files]\nro = /a\n  /b", "p:3: expected 'key = value'"},
        {"[files]\nro = # none", "p:2: 'ro' has no value"},
        {"[files]\nro = \"\"", "p:2: the path is empty"},
        {"[files]\nro = \"/a", "p:2: a quote is not closed"},
        {"[files]\nhide = -\xe2\x80\x9c/a\xe2\x80\x9d", "p:2: the value has typographic"},
        {"[files]\nhide = - /a", "p:2: a space follows"},
        {"[files]\nhide = -$HOME/a", "p:2: write ${HOME}"},
        {"[files]\nhide = -${HOME/a", "p:2: write a variable as"},
        {"[files]\nhide = -~other/a", "p:2: '~other/a': only ~/ expands"},
        {"[env]\nset = COLOUR=red #f00", "p:2: '#' may start a comment"},
        {"[env]\npass = A=1", "p:2: 'pass' takes names"},
        {"[network]\nloopback = maybe", "p:2: 'maybe' is neither"},
        {"[network]\nallow = https://a.test/", "URL"},
        {"[limits]\ntimeout = 0", "p:2: '0' is too small"},
        {"\xff\xfe[", "p:1: the file is UTF-16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_PLAN struct plan plan = {0};
        assert_int_equal(policy_add_text(&plan, "p", cases[i][0], strlen(cases[i][0]), &error), -1);
        if (strstr(error.text, cases[i][1]) == NULL)
            assert_string_equal(error.text, cases[i][1]);
    }
    AUTO_PLAN struct plan plan = {0};
    assert_int_equal(policy_add_text(&plan, "p", "[files]\nro = /a\0/b", 18, &error), -1);
}

TEST(every_built_in_profile_loads)
{
    for (const struct profile *profile = built_in_profiles; profile->name != NULL; profile++) {
        AUTO_PLAN struct plan plan = {0};
        assert_int_equal(policy_add_flag(&plan, KEY_INCLUDE, profile->name, &error), 0);
        assert_true(plan.rules.count > 1);
    }
}

TEST(a_glob_relates_to_paths_by_whole_components)
{
    static const struct {
        const char *glob;
        const char *path;
        enum glob_relation relation;
    } cases[] = {
        {"/a/*/c", "/a/.b/c", GLOB_MATCH},       {"/a/*/c", "/a/b/x/c", GLOB_UNRELATED},
        {"/a/*/c", "/a/b", GLOB_ABOVE},          {"/a/*/c", "/a/b/c/d", GLOB_BELOW},
        {"/a/b", "/a/bc", GLOB_UNRELATED},       {"/a/**/c", "/a/c", GLOB_MATCH},
        {"/a/**/c", "/a/c/x/c", GLOB_MATCH},     {"/a/**/c", "/a/x/c/y", GLOB_BELOW},
        {"/a/**/c", "/a/x/y", GLOB_ABOVE},       {"/a/**", "/a/x/y", GLOB_MATCH},
        {"/a\\[1]/./b/", "/a[1]/b", GLOB_MATCH}, {"/a\\*", "/ab", GLOB_UNRELATED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(glob_relate(cases[i].glob, cases[i].path), cases[i].relation);
}

TEST(a_glob_gets_the_real_name_of_as_much_of_its_start_as_exists)
{
    static const struct {
        const char *glob;
        const char *real;
        const char *directory;
    } cases[] = {
        {"/", "/", "/"},
        {"/proc/self/root/proc/self", "/proc/self", "/proc/self/root/proc"},
        {"/proc/self/root/dev/*/x", "/dev/*/x", "/proc/self/root/dev"},
        {"/proc/self/root/dev/absent/a/b", "/dev/absent/a/b", "/proc/self/root/dev/absent/a"},
        {"/proc/self/root/dev/..", "/", "/proc/self/root/dev"},
        {"/absent/a\\*/b?", "/absent/a\\*/b?", "/absent/a*"},
        {"/**/x", "/**/x", "/"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *real = glob_make_real(cases[i].glob);
        AUTO_FREE char *directory = glob_directory(cases[i].glob);
        assert_string_equal(real, cases[i].real);
        assert_string_equal(directory, cases[i].directory);
    }
}

/* In the order of path_compare. */
static struct grant some_grants[] = {
    {"/a", S_IFDIR, ACCESS_READ},
    {"/a/b", S_IFDIR, ACCESS_WRITE},
    {"/a/b", S_IFDIR, ACCESS_EXECUTE},
    {"/a/b/c", S_IFREG, ACCESS_READ},
    {"/dev/null", S_IFCHR, ACCESS_READ | ACCESS_WRITE},
    {"/proc/sys", S_IFDIR, ACCESS_READ},
    {"/tmp/x", S_IFDIR, ACCESS_READ},
};
static const struct grants grants = {.list = {some_grants, COUNT_OF(some_grants)}};

TEST(grants_add_up_and_nothing_else_is_allowed)
{
    assert_int_equal(grants_access(&grants, "/a/b/c"), ACCESS_READ | ACCESS_WRITE | ACCESS_EXECUTE);
    assert_int_equal(grants_access(&grants, "/a/bc"), ACCESS_READ);
    assert_int_equal(grants_access(&grants, "/"), 0);
    assert_int_equal(grants_access(&grants, "/ab"), 0);
    assert_int_equal(grants_access(&(struct grants){0}, "/a"), 0);
}

TEST(a_view_mounts_only_where_the_rights_change)
{
    mount_list plan = {0};
    mounts_make(&grants, NULL, NULL, &plan);
    AUTO_TEXT struct text text = {0};
    vec_each (entry, &plan)
        text_addf(&text, "%s%s%s ", entry->path, entry->writable ? "+w" : "",
                  entry->executable ? "" : "-x");
    assert_string_equal(text.data,
                        "/a /a/b+w /dev/null /dev/pts+w /dev/shm+w /proc /tmp+w /tmp/x-x ");
    assert_string_equal(mounts_find(&plan, "/a/bc")->path, "/a");
    assert_null(mounts_find(&plan, "/dev"));
    free(plan.items);
}

TEST(guards_judge_paths_that_do_not_exist)
{
    AUTO_PLAN struct plan plan = {0};
    AUTO_GUARDS struct guards guards = {0};
    const char text[] = "[files]\nprotect = -/no/such/p\nhide = -/no/*/h*\nunhide = -/no/such/h2\n";
    assert_int_equal(policy_add_text(&plan, "p", text, strlen(text), &error), 0);
    assert_int_equal(resolve_guards(&plan, &error), 0);
    assert_int_equal(guards_open(&guards, &plan, &error), 0);
    assert_int_equal(guards_judge(&guards, "/no/such/p/q", false), GUARD_PROTECT);
    assert_int_equal(guards_judge(&guards, "/no/such/h1", false), GUARD_HIDE);
    assert_int_equal(guards_judge(&guards, "/no/such/h2", false), GUARD_NONE);
    assert_int_equal(guards_judge(&guards, "/no/such", true), GUARD_ABOVE);
}

static void note_setting(void *context, const struct git_setting *setting)
{
    text_addf(context, "%s.%s=%s|", setting->section, setting->key, setting->value);
}

TEST(git_settings_are_read_as_git_reads_them)
{
    AUTO_TEXT struct text seen = {0};
    git_config_each("[User] Name = \"A ; B\" C # why\r\n; no = 1\n[a \"x]\\\"\"]\n\tflag\n"
                    "long = one\\\ntwo\\n\\\"\n",
                    note_setting, &seen);
    assert_string_equal(seen.data, "user.name=A ; B C|a.flag=true|a.long=onetwo\n\"|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_gives_the_clean_rule),
        cmocka_unit_test(each_doubtful_line_is_refused_with_its_number_and_cause),
        cmocka_unit_test(every_built_in_profile_loads),
        cmocka_unit_test(a_glob_relates_to_paths_by_whole_components),
        cmocka_unit_test(a_glob_gets_the_real_name_of_as_much_of_its_start_as_exists),
        cmocka_unit_test(grants_add_up_and_nothing_else_is_allowed),
        cmocka_unit_test(a_view_mounts_only_where_the_rights_change),
        cmocka_unit_test(guards_judge_paths_that_do_not_exist),
        cmocka_unit_test(git_settings_are_read_as_git_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
