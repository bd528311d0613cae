/* What lib/cgroup parses: the kernel's lists of cgroups and mounts, and its control files. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "cgroup/layout.h"
#include "cgroup/node.h"
#include "cgroup/systemd.h"
#include "run/tree.h"

#undef fail
#include <cmocka.h>

#include "skip.h"

#define V2_MOUNT "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"

static const char hybrid_cgroups[] = "5:cpuset:/a\n"
                                     "4:memory:/job/1\n"
                                     "3:cpu,cpuacct:/\n"
                                     "1:name=systemd:/init.scope\n"
                                     "0::/init.scope\n";
static const char hybrid_mounts[] =
    "22 1 8:1 / / rw - ext4 /dev/vda rw\n"
    "30 29 0:26 / /cg/unified rw shared:4 master:1 - cgroup2 cgroup2 rw\n"
    "31 29 0:27 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 29 0:28 / /cg/memory rw - cgroup cgroup rw,memory\n"
    "33 29 0:29 / /cg/cpuset rw - cgroup cpu rw,cpuset\n";

static void expect_at(const char *cgroups, const char *mounts, const char *controller,
                      const char *path, bool top, bool unified)
{
    struct location found = layout_locate(cgroups, mounts, controller);
    assert_string_equal(found.path ? found.path : "nowhere", path);
    assert_int_equal(found.top, top);
    assert_int_equal(found.unified, unified);
    free(found.path);
}

static void finds_v2(void **state)
{
    (void)state;
    expect_at("0::/\n", V2_MOUNT, "memory", "/sys/fs/cgroup", true, true);
    expect_at("0::/a b/c:d\n", V2_MOUNT, "pids", "/sys/fs/cgroup/a b/c:d", false, true);
}

static void finds_each_controller_of_a_hybrid_host(void **state)
{
    (void)state;
    expect_at(hybrid_cgroups, hybrid_mounts, "memory", "/cg/memory/job/1", false, false);
    expect_at(hybrid_cgroups, hybrid_mounts, "cpu", "/cg/cpu,cpuacct", true, false);
    expect_at(hybrid_cgroups, hybrid_mounts, "pids", "/cg/unified/init.scope", false, true);
}

static void follows_a_mount_of_a_subtree(void **state)
{
    (void)state;
    const char *mount = "40 29 0:28 /box\\0401 /my\\040cg\\134 rw - cgroup2 none rw\n";
    expect_at("0::/box 1\n", mount, "cpu", "/my cg\\", true, true);
    expect_at("0::/box 1/in\n", mount, "cpu", "/my cg\\/in", false, true);
    expect_at("0::/box 12\n", mount, "cpu", "nowhere", false, true);
}

static void prefers_the_last_mount(void **state)
{
    (void)state;
    expect_at("0::/a/b\n", V2_MOUNT "36 35 0:30 /a /sys/fs/cgroup rw - cgroup2 none rw", "cpu",
              "/sys/fs/cgroup/b", false, true);
}

static void finds_nothing_across_a_cgroup_namespace(void **state)
{
    (void)state;
    expect_at("0::/../other\n", V2_MOUNT, "cpu", "nowhere", false, true);
    expect_at("0::/\n", "35 24 0:30 /../.. /cg rw - cgroup2 none rw\n", "cpu", "nowhere", false,
              true);
}

static void survives_broken_lists(void **state)
{
    (void)state;
    expect_at("", "", "cpu", "nowhere", false, true);
    expect_at("0:\n0::relative\n", V2_MOUNT, "cpu", "nowhere", false, true);
    expect_at("0::/\n", " - cgroup2 \n1 2 3 / - cgroup2 x\n", "cpu", "nowhere", false, true);
    expect_at("2:cpu:/\n0::/\n", V2_MOUNT, "cpu", "nowhere", false, false);
}

static void reads_counters(void **state)
{
    (void)state;
    const char *events = "max 7\noom_kill_disable 1\noom 0\noom_kill 12";
    assert_int_equal(control_parse(events, "max"), 7);
    assert_int_equal(control_parse(events, "oom"), 0);
    assert_int_equal(control_parse(events, "oom_kill"), 12);
    assert_int_equal(control_parse(events, "kill"), -1);
    assert_int_equal(control_parse("9223372036854771712\n", NULL), 9223372036854771712);
    static const char *const no_numbers[] = {"", "-1\n", "max\n", "1k\n", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(no_numbers); i++)
        assert_int_equal(control_parse(no_numbers[i], NULL), -1);
}

static void reads_limits(void **state)
{
    (void)state;
    static const struct {
        enum controller controller;
        const char *contents;
        uint64_t limit;
    } good[] = {
        {CONTROLLER_MEMORY, "max\n", CGROUP_UNLIMITED},
        {CONTROLLER_MEMORY, "4096\n", 4096},
        {CONTROLLER_PIDS, "0\n", 0},
        {CONTROLLER_CPU, "max 100000\n", CGROUP_UNLIMITED},
        {CONTROLLER_CPU, "25000 50000\n", 500},
    };
    struct error error;
    uint64_t limit;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(control_parse_limit(good[i].controller, good[i].contents, &limit, &error),
                         0);
        assert_int_equal(limit, good[i].limit);
    }
    static const char *const bad[] = {"", "100\n", "100 0\n", "9223372036854775807 1\n"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(control_parse_limit(CONTROLLER_CPU, bad[i], &limit, &error), -1);
}

static void knows_only_its_own_names(void **state)
{
    (void)state;
    struct error error;
    AUTO_FREE char *name = node_name(&error);
    assert_true(node_is_name(name, ""));
    assert_true(node_is_name("cordon-0123456789abcdef.scope", ".scope"));
    assert_false(node_is_name("cordon-0123456789abcdef.scope", ""));
    assert_false(node_is_name("cordon-0123456789abcdef0", ""));
    assert_false(node_is_name("cordon-build", ""));
}

static void a_process_cannot_forge_its_parent_by_name(void **state)
{
    (void)state;
    assert_int_equal(tree_parse_parent("12 (sh) S 7 12 12 0"), 7);
    assert_int_equal(tree_parse_parent("12 (x) S 1 \n) R 7 12"), 7);
    assert_int_equal(tree_parse_parent("12 (sh) S"), -1);
    assert_int_equal(tree_parse_parent(""), -1);
}

static bool is_delegated(const char *top, const char *name, uid_t owner, uid_t asker)
{
    AUTO_FREE char *path = path_join(top, name);
    assert_int_equal(mkdir(path, 0755), 0);
    assert_int_equal(chown(path, owner, 0), 0);
    assert_int_equal(seteuid(asker), 0);
    const bool delegated = systemd_has_delegated(path);
    assert_int_equal(seteuid(0), 0);
    return delegated;
}

static void knows_a_delegated_cgroup_without_a_mark(void **state)
{
    (void)state;
    if (geteuid() != 0)
        SKIP("only root can give a directory away");
    char top[] = "/tmp/cordon-slice.XXXXXX";
    assert_non_null(mkdtemp(top));
    assert_int_equal(chmod(top, 0755), 0);
    assert_true(is_delegated(top, "given.service", 1, 1));
    assert_false(is_delegated(top, "plain.service", 0, 1));
    assert_false(is_delegated(top, "roots.service", 0, 0));
    assert_false(is_delegated(top, "anothers.service", 2, 1));
    assert_false(is_delegated(top, "user@1.service", 1, 1));
    assert_false(is_delegated(top, "user@1.service/app.slice", 1, 1));
    struct error error;
    assert_int_equal(tree_remove(AT_FDCWD, top, &error), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_v2),
        cmocka_unit_test(finds_each_controller_of_a_hybrid_host),
        cmocka_unit_test(follows_a_mount_of_a_subtree),
        cmocka_unit_test(prefers_the_last_mount),
        cmocka_unit_test(finds_nothing_across_a_cgroup_namespace),
        cmocka_unit_test(survives_broken_lists),
        cmocka_unit_test(reads_counters),
        cmocka_unit_test(reads_limits),
        cmocka_unit_test(knows_only_its_own_names),
        cmocka_unit_test(knows_a_delegated_cgroup_without_a_mark),
        cmocka_unit_test(a_process_cannot_forge_its_parent_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
