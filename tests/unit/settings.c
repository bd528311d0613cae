/* git's settings: what shows, and what is merged. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "git/config.h"
#include "settings/git.h"

#define CORE "[core]\n\trepositoryformatversion = 0\n\tbare = false\n"
#define FETCH(name) "\tfetch = +refs/heads/*:refs/remotes/" name "/*\n"
#define SEEN(name) "[remote \"" name "\"]\n\turl = https://forge.test/r\n" FETCH(name)
#define HELD(name)    \
    "[remote \"" name \
    "\"]\n\turl = https://me:canary@forge.test/r\n" FETCH(name) "\tproxy = me:canary@proxy.test\n"
#define HEADER "# mine\n[http]\n\textraHeader = canary ; why\n"

static void assert_list(const char *config, const char *expected)
{
    AUTO_GIT_CONFIG struct git_config parsed = {0};
    AUTO_TEXT struct text list = {0};
    git_config_parse(config, &parsed);
    vec_each (entry, &parsed.entries) {
        AUTO_FREE char *name = git_entry_name(entry);
        if (*entry->key != '\0')
            text_addf(&list, "%s%s%s|", name, entry->value ? "=" : "", entry->value ?: "");
    }
    text_addf(&list, "%u", parsed.bad_line);
    assert_string_equal(list.data, expected);
}

TEST(the_parser_reads_and_refuses_what_git_does)
{
    assert_list("\xef\xbb\xbf[A.B]K\r\n[a.b \"C\\d\"][e] k = x \\\r\n y ;z", "a.b.k|e.k=x  y|0");
    assert_list("[a.B \"C\\d\"]\nk=\" \"", "a.b.Cd.k= |0");
    assert_list("[a]\n# b \\\nk = 1 # \\\nl = \\", "a.k=1|a.l=|0");
    assert_list("k=1\n[a]\nk ; no", "k=1|3");
    static const char *const refused[] = {"[a ]",     "[a \"b\" ]", "[]",    "[a_b]",    "[a] 1=2",
                                          "[a] k=\"", "[a] k=\\q",  "\f[a]", "\xef\xbb", "[a"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_list(refused[i], "1");
}

TEST(credentials_do_not_show_and_the_rest_does)
{
    AUTO_TEXT struct text shown = {0};
    git_settings_show(
        HEADER HELD(
            "o") "[url \"https://canary@a.test/\"]\ninsteadOf = a:\n"
                 "[remote \"s\"]\nurl = ssh://git:canary@b.test/r\n"
                 "pushurl = https://b.test/r?token=canary\n"
                 "[credential]\nhelper = canary\n[github]\ntoken = canary\n"
                 "[sendemail]\nsmtpPass = 1234\n[tool]\nlevel = 3\nid = canary\npin = 1234\n"
                 "[core]\nhooksPath = h\naskPass = echo canary\n[alias]\npass = status\n"
                 "[filter \"f\"]\nclean = c\nrequired = false\n",
        &shown);
    assert_list(shown.data, "remote.o.url=https://forge.test/r|"
                            "remote.o.fetch=+refs/heads/*:refs/remotes/o/*|"
                            "url.https://a.test/.insteadof=a:|remote.s.url=ssh://git@b.test/r|"
                            "remote.s.pushurl=https://b.test/r|tool.level=3|core.hookspath=h|"
                            "alias.pass=status|filter.f.clean=c|0");
}

TEST(a_file_that_git_refuses_is_refused_inside_too)
{
    AUTO_TEXT struct text shown = {0};
    git_settings_show("[core]\nbare\n?canary\n", &shown);
    assert_list(shown.data, "core.bare|3");
    assert_null(strstr(shown.data, "canary"));
}

/* Also checks that a second merge changes nothing. `dropped` has a bar after each line. */
static void assert_merge(struct git_merge merge, const char *expected, const char *dropped)
{
    AUTO_TEXT struct text merged = {0};
    AUTO_TEXT struct text again = {0};
    AUTO_TEXT struct text named = {0};
    AUTO_STRLIST struct strlist lines = {0};
    git_settings_merge(&merge, &merged, &lines);
    vec_each (line, &lines)
        text_addf(&named, "%s|", *line);
    assert_string_equal(merged.data, expected);
    assert_string_equal(text_string(&named), dropped);
    merge.host = merged.data;
    git_settings_merge(&merge, &again, &lines);
    assert_string_equal(again.data, expected);
}

#define MERGE(...) ((struct git_merge){__VA_ARGS__})

TEST(harmless_changes_arrive_and_the_hosts_text_stays)
{
    assert_merge(MERGE(CORE, CORE "hooksPath = 'h'\neol=lf\n[branch.main]remote=o #x\n",
                       "\xef\xbb\xbf[core]\r\n bare = false\r\n" HEADER "[pull]\nff = only"),
                 "\xef\xbb\xbf[core]\r\n bare = false\r\n\teol = lf\n" HEADER
                 "[pull]\nff = only\n[branch \"main\"]\n\tremote = o\n",
                 "core.hookspath ''\\''h'\\'''|");
    assert_merge(MERGE("[user]\nname=a\nemail=e\n", "[user]\nname=\" b;\"\n",
                       "[user] name=c\n\temail=e\n\tsigningkey=k\n"),
                 "[user]\n\tname = \" b;\"\n\tsigningkey=k\n", "");
}

TEST(a_last_backslash_on_the_host_swallows_nothing)
{
    assert_merge(MERGE("", "[user]\nname=x\n", "[alias]\na = !b\\"),
                 "[alias]\na = !b\\\n\n[user]\n\tname = x\n", "");
}

TEST(a_file_that_git_would_refuse_changes_nothing)
{
    assert_merge(MERGE(CORE, "[user]\nname = x\n[", CORE), CORE,
                 "--edit # git cannot read line 3 of the new file|");
    assert_merge(MERGE("", "[user]\nname = x\n", "[a"), "[a", "user.name x|");
}

TEST(nothing_that_runs_or_redirects_is_merged)
{
    static const char *const changes[] = {
        "[core]fsmonitor=p",
        "[core]sshCommand=p",
        "[core]bare",
        "[core]worktree=/",
        "[core \"x\"]eol=lf",
        "[include]path=p",
        "[alias]st=status",
        "[credential]helper=p",
        "[safe]directory=*",
        "[protocol]allow=always",
        "[url \"a\"]insteadOf=b",
        "[pull]twohead=p",
        "[rebase]instructionFormat=%s%nexec p",
        "[commit]gpgsign=false",
        "[extensions]objectformat=sha256",
        "[filter \"lfs\"]clean=git-lfs clean -- %f | p",
        "[filter \"lfs\"]process=git-lfs filter-process,git-lfs filter-process --skip",
        "[lfs \"customtransfer.x\"]path=p",
        "[branch \"b\"]remote=../r",
        "[branch \"b\"]mergeoptions=-s p",
        "[submodule \"s\"]update=!p",
        "[submodule \"../s\"]url=https://a.test/",
        "[remote \"o\"]url=https://other.test/",
        "[remote \"o\"]pushurl=https://other.test/",
        "[remote \"o\"]mirror",
        "[remote \"https://forge.test/r\"]url=https://other.test/",
        "[remote \"n\"]uploadpack=p",
        "[remote \"n\"]url=ext::p",
        "[remote \"n\"]url=p://a.test/",
        "[remote \"n\"]url=--upload-pack=p",
        "[remote \"n\"]url=ssh://-oProxyCommand=p/r",
        "[remote \"n\"]url=`p`:r",
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        AUTO_FREE char *made = str_format("%s%s\n", CORE SEEN("o"), changes[i]);
        AUTO_TEXT struct text merged = {0};
        AUTO_STRLIST struct strlist dropped = {0};
        git_settings_merge(&MERGE(CORE SEEN("o"), made, CORE HELD("o")), &merged, &dropped);
        assert_string_equal(merged.data, CORE HELD("o"));
        assert_int_equal(dropped.count, 1);
    }
    const char *guards = "[commit]\ngpgsign\n[core]\nhooksPath=h\n";
    assert_merge(MERGE(guards, "", guards), guards,
                 "--unset-all commit.gpgsign|--unset-all core.hookspath|");
}

TEST(a_new_remote_may_use_any_of_gits_own_transports)
{
    static const char *const urls[] = {"https://a.test/r", "git@a.test:r.git", "ssh://[::1]:22/r",
                                       "../r.git",         "file:///r",        "/a b/c:d"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        AUTO_FREE char *made = str_format("[remote \"n\"]\n\turl = %s\n", urls[i]);
        assert_merge(MERGE("", made, ""), made, "");
    }
}

static bool is_up(void *context, const char *value)
{
    (void)context;
    return str_equal(value, "../s");
}

TEST(the_caller_judges_paths)
{
    const char *made = "[core]\n\tworktree = ../s\n[remote \"n\"]\n\turl = ../s\n";
    assert_merge(MERGE("", made, "", .allows_work_tree = is_up, .allows_repository = is_up), made,
                 "");
    assert_merge(MERGE("", "[core]worktree=/\n[remote.n]url=file:///r", "",
                       .allows_work_tree = is_up, .allows_repository = is_up),
                 "", "core.worktree /|remote.n.url file:///r|");
    assert_merge(MERGE(made, "", made), "", "");
}

TEST(a_new_repository_says_what_kind_it_is)
{
    const char *made = "[core]\n\trepositoryformatversion = 1\n\tbare = true\n"
                       "[extensions]\n\tobjectformat = sha256\n" SEEN("o");
    assert_merge(MERGE("", made, "", .is_new = true), made, "");
    assert_merge(MERGE("", "[alias]a=!b", "", .trusting = true), "[alias]\n\ta = !b\n", "");
}

TEST(a_remote_keeps_its_credentials_through_changes_and_a_rename)
{
    assert_merge(MERGE(SEEN("o"), SEEN("u"), HEADER HELD("o")), HEADER HELD("u"), "");
    assert_merge(MERGE(SEEN("o"), SEEN("u") "[remote \"o\"]\nurl = ../fork\n", HELD("o")),
                 HELD("u") "[remote \"o\"]\n\turl = ../fork\n", "");
    assert_merge(MERGE(SEEN("o"), SEEN("o") "prune\n", HELD("o")), HELD("o") "\tprune\n", "");
    assert_merge(MERGE(SEEN("o"), "", HELD("o") HEADER), HEADER, "");
}

TEST(refspecs_added_on_both_sides_are_both_kept)
{
    assert_merge(MERGE(SEEN("o"), SEEN("o") FETCH("in"), SEEN("o") FETCH("out")),
                 SEEN("o") FETCH("out") FETCH("in"), "");
}

TEST(a_renamed_branch_keeps_what_a_command_could_not_set)
{
#define BRANCH(name) "[branch \"" name "\"]\n\tremote = o\n\tmergeoptions = --no-ff\n"
    assert_merge(MERGE(BRANCH("a"), BRANCH("b"), BRANCH("a")), BRANCH("b"), "");
    assert_merge(MERGE(BRANCH("a"), "", BRANCH("a")), "", "");
}

static void assert_steps(const char *name, const char *made, const char *host, const char *expected,
                         size_t count)
{
    AUTO_TEXT struct text merged = {0};
    AUTO_STRLIST struct strlist dropped = {0};
    git_steps_merge(name, made, host, &merged, &dropped);
    assert_string_equal(merged.data, expected);
    assert_int_equal(dropped.count, count);
}

TEST(a_stopped_rebase_gains_nothing_that_runs)
{
    assert_steps("rebase-merge/git-rebase-todo",
                 "pick 1 exec\nexec p\n \tx\tp\r\n# exec p\nx make\nexec make; p\nf 2",
                 "pick 0\nexec make\n", "pick 1 exec\n# exec p\nx make\nf 2", 3);
    assert_steps("sequencer/todo", "revert 1\nx p\n", "", "revert 1\n", 1);
    assert_steps("rebase-merge/strategy", "ours\n", "", "ours\n", 0);
    assert_steps("rebase-merge/strategy", "ours\np\n", "", "recursive\n", 1);
    assert_steps("rebase-merge/strategy", "p\n", "mine\n", "mine\n", 1);
    assert_steps("rebase-merge/strategy_opts", " --ours \"patience\"\n", "",
                 " --ours \"patience\"\n", 0);
    assert_steps("rebase-merge/strategy_opts", " --index-output=/f\n", "", "", 1);
    assert_steps("rebase-apply/apply-opt", " '-p1' '--reject'\n", "", " '-p1' '--reject'\n", 0);
    assert_steps("rebase-apply/apply-opt", " '--build-fake-ancestor=/f'\n", "", "", 1);
    assert_steps("sequencer/opts", "[options]\nsignoff=true\n[OPTIONS]Strategy=p\n", "",
                 "[options]\n\tsignoff = true\n", 1);
    assert_steps("unknown", "p", "", "", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parser_reads_and_refuses_what_git_does),
        cmocka_unit_test(credentials_do_not_show_and_the_rest_does),
        cmocka_unit_test(a_file_that_git_refuses_is_refused_inside_too),
        cmocka_unit_test(harmless_changes_arrive_and_the_hosts_text_stays),
        cmocka_unit_test(a_last_backslash_on_the_host_swallows_nothing),
        cmocka_unit_test(a_file_that_git_would_refuse_changes_nothing),
        cmocka_unit_test(nothing_that_runs_or_redirects_is_merged),
        cmocka_unit_test(a_new_remote_may_use_any_of_gits_own_transports),
        cmocka_unit_test(the_caller_judges_paths),
        cmocka_unit_test(a_new_repository_says_what_kind_it_is),
        cmocka_unit_test(a_remote_keeps_its_credentials_through_changes_and_a_rename),
        cmocka_unit_test(refspecs_added_on_both_sides_are_both_kept),
        cmocka_unit_test(a_renamed_branch_keeps_what_a_command_could_not_set),
        cmocka_unit_test(a_stopped_rebase_gains_nothing_that_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
