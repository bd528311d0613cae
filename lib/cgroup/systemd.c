/*
 * The request goes through busctl, which comes with systemd: libsystemd cannot be linked
 * statically, and systemd-run would have to replace this process.
 */
#include "cgroup/systemd.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/tool.h"
#include "base/units.h"
#include "cgroup/node.h"

enum {
    MOVE_PATIENCE_MS = 25000,
    CGROUPS_MOST = 1 << 16
};

bool systemd_is_running(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

static bool is_marked(const char *path, const char *attribute)
{
    char mark;
    return getxattr(path, attribute, &mark, 1) == 1 && mark == '1';
}

/*
 * The system's manager gives a unit's cgroup to its user only to delegate it. A user's manager owns
 * its own cgroup and all below, and so shows nothing by that.
 */
static bool was_handed_over(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    struct stat own;
    struct stat above;
    return !str_after(path_base(path), "user@") && stat(path, &own) == 0 &&
           own.st_uid == geteuid() && own.st_uid != 0 && stat(parent, &above) == 0 &&
           above.st_uid == 0;
}

/* systemd 249 sets no attribute that a user can read. */
bool systemd_has_delegated(const char *path)
{
    return is_marked(path, "user.delegate") || is_marked(path, "trusted.delegate") ||
           was_handed_over(path);
}

/* The request names this process by pid, so the other end must share its PID namespace. */
static int check_bus(const char *directory, const char *name, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", directory, name) >=
        (int)sizeof(address.sun_path))
        return fail(error, "cannot reach systemd in %s: the path is too long", directory);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct ucred peer;
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return fail_errno(error, "cannot reach systemd at %s", address.sun_path);
    return peer.pid > 0 ? 0 : fail(error, "cannot use systemd: it is in another PID namespace");
}

/* Finds the manager's bus, and gives the variables that lead busctl to it. */
static int find_bus(struct strlist *environment, struct error *error)
{
    strlist_add(environment, "SYSTEMD_COLORS=0");
    if (geteuid() == 0)
        return check_bus("/run/dbus", "system_bus_socket", error);

    /* su and cron leave the variable unset, or set to another user's. */
    AUTO_FREE char *usual = str_format("/run/user/%u", geteuid());
    const char *directory = getenv("XDG_RUNTIME_DIR");
    if (directory == NULL || *directory != '/' || check_bus(directory, "bus", error) < 0) {
        directory = usual;
        if (check_bus(directory, "bus", error) < 0)
            return fail_advise(error, "install dbus-user-session and log in again, or outside a "
                                      "login run: loginctl enable-linger");
    }
    strlist_adopt(environment, str_format("XDG_RUNTIME_DIR=%s", directory));
    return 0;
}

/* Never by PATH, which may lead into the workspace. */
static const char *find_busctl(void)
{
    static const char *const places[] = {"/bin/busctl", "/run/current-system/sw/bin/busctl"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (access(places[i], X_OK) == 0)
            return places[i];
    }
    return "/usr/bin/busctl";
}

/* The reply says only that the job is queued. */
static int await_move(const char *unit, struct error *error)
{
    for (const uint64_t start = now_ms(); now_ms() - start < MOVE_PATIENCE_MS; poll(NULL, 0, 1)) {
        AUTO_TEXT struct text cgroups = {0};
        if (file_read(AT_FDCWD, "/proc/self/cgroup", CGROUPS_MOST, &cgroups, error) < 0)
            return -1;
        if (strstr(text_string(&cgroups), unit) != NULL)
            return 0;
    }
    return fail(error, "systemd did not start %s; its journal may say why", unit);
}

int systemd_enter_scope(struct error *error)
{
    AUTO_STRLIST struct strlist environment = {0};
    AUTO_FREE char *name = node_name(error);
    if (name == NULL || find_bus(&environment, error) < 0)
        return -1;
    AUTO_FREE char *unit = str_format("%s" SCOPE_SUFFIX, name);
    AUTO_FREE char *words = str_format(
        "%s %s --quiet call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
        "org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv)) %s fail "
        "4 PIDs au 1 %d Delegate b true CollectMode s inactive-or-failed "
        "Description s %s 0",
        find_busctl(), geteuid() == 0 ? "--system" : "--user", unit, getpid(), program_name());
    AUTO_STRLIST struct strlist argv = {0};
    strlist_add_split(&argv, words, ' ');
    if (tool_try(argv.items, environment.items, error) < 0)
        return fail_prefix(error, "systemd gave no cgroup");
    return await_move(unit, error);
}
