/* lib/confine: each attempt is made in a child, once unconfined as a control and once confined. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "confine/confine.h"
#include "unit.h"

typedef int attempt(void);

static char scene[] = "/tmp/confine-test-XXXXXX";

static int make_scene(void **state)
{
    (void)state;
    if (mkdtemp(scene) == NULL || chdir(scene) < 0 || mkdir("ro", 0700) < 0 ||
        mkdir("rw", 0700) < 0)
        return -1;
    return mknod("ro/file", S_IFREG | 0600, 0) | mknod("outside", S_IFREG | 0600, 0) |
           mknod("rw/locked", S_IFREG, 0);
}

static int remove_scene(void **state)
{
    (void)state;
    struct error error;
    return tree_remove(AT_FDCWD, scene, &error);
}

static bool succeeds(attempt *action, const struct confine_rules *rules)
{
    const pid_t pid = fork();
    if (pid == 0) {
        struct error error;
        if (rules != NULL && confine(rules, &(struct best_effort){0}, &error) < 0)
            _exit(2);
        _exit(action() < 0);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status) == 0;
}

static void assert_denied(attempt *action, const struct confine_rules *rules)
{
    assert_true(succeeds(action, NULL));
    assert_false(succeeds(action, rules));
}

static void need_landlock(void)
{
    if (!kernel_has_landlock())
        SKIP("this kernel has no Landlock");
}

static int read_readable(void)
{
    return open("ro/file", O_RDONLY);
}

static int write_readable(void)
{
    return open("ro/file", O_WRONLY);
}

static int write_writable(void)
{
    return open("rw/new", O_WRONLY | O_CREAT | O_TRUNC, 0600);
}

static int read_outside(void)
{
    return open("outside", O_RDONLY);
}

static int truncate_outside(void)
{
    return truncate("outside", 0);
}

static int read_locked(void)
{
    return open("rw/locked", O_RDONLY);
}

static int open_socket(void)
{
    return socket(AF_INET, SOCK_STREAM, 0);
}

static int run_program(void)
{
    return execl("/bin/sh", "sh", "-c", "/bin/true >/dev/null", NULL);
}

TEST(only_the_listed_paths_open_and_only_as_listed)
{
    need_landlock();
    AUTO_CONFINE struct confine_rules rules = {.calls = CONFINE_FILE_CALLS};
    confine_allow(&rules, "ro", ACCESS_READ);
    confine_allow(&rules, "rw", ACCESS_READ | ACCESS_WRITE);
    confine_allow(&rules, "absent", ACCESS_READ);
    assert_true(succeeds(read_readable, &rules));
    assert_true(succeeds(write_writable, &rules));
    assert_denied(write_readable, &rules);
    assert_denied(read_outside, &rules);
    assert_denied(truncate_outside, &rules);
}

TEST(a_socket_takes_both_its_call_and_its_kind)
{
    need_landlock();
    assert_denied(open_socket, &(struct confine_rules){.sockets = SOCKETS_TCP});
    assert_denied(open_socket, &(struct confine_rules){.calls = "socket"});
    assert_true(
        succeeds(open_socket, &(struct confine_rules){.calls = "socket", .sockets = SOCKETS_TCP}));
}

TEST(a_program_takes_both_its_calls_and_its_files)
{
    need_landlock();
    AUTO_CONFINE struct confine_rules rules = {.calls = CONFINE_PROGRAM_CALLS};
    assert_denied(run_program, &rules);
    confine_allow_programs(&rules);
    assert_true(succeeds(run_program, &rules));
    rules.calls = CONFINE_FILE_CALLS;
    assert_denied(run_program, &rules);
}

TEST(root_overrides_modes_only_if_asked_and_only_in_the_listed_paths)
{
    need_landlock();
    if (!succeeds(read_locked, NULL))
        SKIP("only root can override modes");
    AUTO_CONFINE struct confine_rules rules = {.calls = CONFINE_FILE_CALLS};
    confine_allow(&rules, "rw", ACCESS_READ);
    assert_denied(read_locked, &rules);
    rules.overrides_modes = true;
    assert_true(succeeds(read_locked, &rules));
    assert_denied(read_outside, &rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_listed_paths_open_and_only_as_listed),
        cmocka_unit_test(a_socket_takes_both_its_call_and_its_kind),
        cmocka_unit_test(a_program_takes_both_its_calls_and_its_files),
        cmocka_unit_test(root_overrides_modes_only_if_asked_and_only_in_the_listed_paths),
    };
    return cmocka_run_group_tests(tests, make_scene, remove_scene);
}
