#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "confine/traced.h"
#include "policy/load.h"
#include "trace/hosts.h"
#include "trace/known_paths.h"
#include "unit.h"
#include "workspace/paths.h"

static bool runs(uint32_t action)
{
    const uint32_t kind = action & SECCOMP_RET_ACTION_FULL;
    return kind == SECCOMP_RET_ALLOW || kind == SECCOMP_RET_LOG || kind == SECCOMP_RET_TRACE;
}

static void compare(const struct filter *plain, const struct filter *traced, int number)
{
    static const uint64_t values[] = {0, 1, 2, 4, 6, 16, 0x20, 0x200, 0x5412, 0x10000000, ~0ULL};
    const size_t count = COUNT_OF(values);
    for (size_t i = 0; i < count * count * 3; i++) {
        const uint64_t last = values[i * 7 % count];
        const struct seccomp_data call = {.nr = number,
                                          .arch = plain->arch,
                                          .args = {values[i % count], values[i / count % count],
                                                   i < count * count ? 0 : last, last}};
        assert_int_equal(runs(filter_decide(traced, &call)), runs(filter_decide(plain, &call)));
    }
}

TEST(whatever_is_watched_a_traced_filter_runs_the_same_calls)
{
    for (unsigned choice = 0; choice < 12; choice++) {
        struct filter_options options = {.on_violation = (enum on_violation)(choice % 3),
                                         .sockets = choice & 4 ? SOCKETS_TCP | SOCKETS_UNIX : 0,
                                         .no_truncate = true,
                                         .no_ipc = true,
                                         .no_exec = true,
                                         .exec_key = {1, 2}};
        struct error error;
        assert_int_equal(
            filter_options_set(&options, choice & 8 ? "mmap" : "openat", false, &error), 0);
        struct filter plain;
        filter_build(&options, &plain);
        struct filter traced = plain;
        struct traced_reply reply;
        for (int number = 0; number < CALL_LIMIT; number++)
            reply.watched[number] = true;
        filter_trace(&traced, &reply);
        for (int number = 0; number <= CALL_LIMIT; number++)
            compare(&plain, &traced, number);
    }
}

TEST(of_mmap_only_a_files_code_is_watched)
{
    struct filter filter;
    filter_build(&(struct filter_options){0}, &filter);
    struct seccomp_data call = {.nr = call_number(filter.arch, "mmap"), .arch = filter.arch};
    struct traced_reply reply = {0};
    reply.watched[call.nr] = true;
    filter_trace(&filter, &reply);
    assert_int_equal(filter_decide(&filter, &call), SECCOMP_RET_ALLOW);
    call.args[2] = PROT_READ | PROT_EXEC;
    assert_int_equal(filter_decide(&filter, &call), SECCOMP_RET_TRACE | TRACED_MARK);
    call.args[3] = MAP_PRIVATE | MAP_ANONYMOUS;
    assert_int_equal(filter_decide(&filter, &call), SECCOMP_RET_ALLOW);
}

/* Returns whether a line can hold the path. */
static bool check_line(const char *path)
{
    AUTO_FREE char *value = line_path(path, false);
    if (value == NULL)
        return false;
    AUTO_FREE char *text = str_format("[files]\nro = %s  # remark\n", value);
    AUTO_PLAN struct plan plan = {0};
    struct error error;
    assert_int_equal(policy_add_text(&plan, "test", text, strlen(text), &error), 0);
    assert_int_equal(plan.rules.count, 1);
    assert_int_equal(paths_resolve(&plan, plan.rules.items, &error), 1);
    assert_string_equal(plan.rules.items->path, path);
    return true;
}

TEST(a_line_gives_back_the_very_path_or_is_not_written)
{
    static const char *const pieces[] = {"a", " ",  "#",  ";", "\"", "'",        "$",   "${X}",
                                         "~", "\n", "\t", "=", "\\", "\xc2\xa0", "\xff"};
    const size_t count = COUNT_OF(pieces);
    setenv("HOME", "/no/home", 1);
    size_t written = 0;
    for (size_t i = 0; i < count * count * count; i++) {
        AUTO_FREE char *path =
            str_format("/no/%s/%s%s%s", i % 2 ? "home" : "where", pieces[i % count],
                       pieces[i / count % count], pieces[i / count / count]);
        written += check_line(path);
    }
    assert_true(written > count * count * count / 2);
    assert_false(check_line("/a\nrw = /"));
}

TEST(the_gates_advice_is_checked_before_it_becomes_a_line)
{
    struct gate_event event;
    assert_false(hosts_read_event("[1]", &event));
    assert_false(hosts_read_event("{\"tool\":\"egressctl\",\"reason\":\"exit\"}", &event));
    assert_true(
        hosts_read_event("{\"tool\":\"egressctl\",\"event\":\"connect\",\"name\":\"a.test\","
                         "\"port\":80,\"verdict\":\"audit\",\"reason\":\"not-listed\","
                         "\"advice\":\"allow = a.test\\nrw = /\"}",
                         &event));
    assert_string_equal(event.subject, "a.test:80");
    assert_null(event.ruling.cure[0].value);
    free(event.subject);
    free(event.host);
}

TEST(secrets_are_known_wherever_they_are)
{
    assert_string_equal(known_path_caution("/no/home/.ssh/config"), "secret");
    assert_string_equal(known_path_caution("/no/app/.env.local"), "secret");
    assert_string_equal(known_path_caution("/etc/shadow"), "secret");
    assert_string_equal(known_path_caution("/etc"), "holds secrets");
    assert_null(known_path_caution("/no/app/environment"));
    assert_null(known_path_caution_for("/no/home/.bashrc", false));
    assert_string_equal(known_path_caution_for("/no/home/.bashrc", true), "runs outside");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_is_watched_a_traced_filter_runs_the_same_calls),
        cmocka_unit_test(of_mmap_only_a_files_code_is_watched),
        cmocka_unit_test(a_line_gives_back_the_very_path_or_is_not_written),
        cmocka_unit_test(the_gates_advice_is_checked_before_it_becomes_a_line),
        cmocka_unit_test(secrets_are_known_wherever_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
