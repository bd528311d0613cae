/*
 * In v2 the limits are on the run's node and the command is in a leaf below it, so that a run
 * inside this one can make its own node beside that leaf:
 *
 *     HOME/cordon-0123456789abcdef/command
 *
 * In v1 a cgroup may hold both processes and children, so each node is made directly in the
 * caller's cgroup and holds the command.
 */
#include "cgroup/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"

#define LEAF "command"

static bool is_limited(const struct cgroup *group, enum controller controller)
{
    return group->limits.of[controller] != CGROUP_UNLIMITED;
}

/* What is already known to stand in the way of each limit. An empty text is nothing. */
struct obstacles {
    struct error of[CONTROLLER_COUNT];
};

static int make_unified(struct cgroup *group, const struct layout *layout, enum controller first,
                        struct obstacles *obstacles, struct error *error)
{
    if (home_find(&layout->of[first], &group->limits, &group->home, error) < 0)
        return -1;
    /* Before the mkdir, which waits for any other run that is still enabling a controller. */
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        if (is_limited(group, each) && layout->of[each].unified &&
            home_enable(&group->home, each, error) < 0)
            obstacles->of[each] = *error;
    }
    struct node *node = &group->nodes[first];
    if (node_make(group->home.path, node, error) < 0)
        return -1;
    if (mkdirat(node->fd, LEAF, 0755) == 0) {
        group->unified = node;
        return 0;
    }
    error_set_errno(error, "cannot make a cgroup in %s", node->path);
    struct error ignored;
    (void)!node_remove(node, &ignored);
    return -1;
}

static struct node *make_v1(struct cgroup *group, const struct layout *layout,
                            enum controller controller, struct error *error)
{
    const char *parent = layout->of[controller].path;
    for (enum controller other = 0; other < controller; other++) {
        if (group->nodes[other].path != NULL && str_equal(layout->of[other].path, parent))
            return &group->nodes[other];
    }
    if (node_make(parent, &group->nodes[controller], error) == 0)
        return &group->nodes[controller];
    if (error->code == EACCES)
        error_advise(error, "cgroup v1 needs root, so run it as root or boot with "
                            "systemd.unified_cgroup_hierarchy=1");
    return NULL;
}

/* Without the alarm the limit still holds, but only the kernel's victim dies at it. */
static void arm_memory_alarm(struct cgroup *group, const struct node *node)
{
    if (node == group->unified) {
        group->memory_alarm = openat(node->fd, "memory.events.local", O_RDONLY | O_CLOEXEC);
        return;
    }
    AUTO_CLOSE int control = openat(node->fd, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    group->memory_alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    AUTO_FREE char *pair = str_format("%d %d", group->memory_alarm, control);
    struct error ignored;
    if (file_put(node->fd, "cgroup.event_control", pair, &ignored) < 0)
        cleanup_close(&group->memory_alarm);
}

static int set_limit(struct cgroup *group, const struct layout *layout, enum controller controller,
                     struct error *error)
{
    const struct location *own = &layout->of[controller];
    if (own->path == NULL)
        return fail(error, "no mounted cgroup hierarchy has the %s controller and this process",
                    controller_name(controller));
    struct node *node = own->unified ? group->unified : make_v1(group, layout, controller, error);
    if (node == NULL ||
        controller_set(controller, node->fd, own->unified, group->limits.of[controller], error) < 0)
        return -1;
    group->node_of[controller] = node;
    if (controller == CONTROLLER_MEMORY)
        arm_memory_alarm(group, node);
    return 0;
}

/* Does what several limits share: reads the layout, and makes the v2 node if one needs it. */
static void prepare(struct cgroup *group, struct layout *layout, struct obstacles *obstacles)
{
    struct error error;
    const bool known = layout_read(layout, &error) == 0;
    bool in_order = known;
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        const struct location *own = &layout->of[each];
        if (is_limited(group, each) && own->unified && own->path != NULL) {
            in_order = make_unified(group, layout, each, obstacles, &error) == 0;
            break;
        }
    }
    for (enum controller each = 0; each < CONTROLLER_COUNT && !in_order; each++) {
        if (!known || layout->of[each].unified)
            obstacles->of[each] = error;
    }
}

/* A refusal names the later limits that would fail too, so that one option excuses them all. */
static int excuse(const struct cgroup *group, const struct obstacles *obstacles,
                  enum controller first, struct best_effort *effort, struct error *error)
{
    AUTO_TEXT struct text features = {0};
    text_add(&features, controller_feature(first));
    const bool is_excused = best_effort_allows(effort, features.data);
    for (enum controller each = first + 1; each < CONTROLLER_COUNT && !is_excused; each++) {
        if (is_limited(group, each) && *obstacles->of[each].text != '\0')
            text_addf(&features, ",%s", controller_feature(each));
    }
    return best_effort_excuse(effort, features.data, error);
}

int cgroup_create(struct cgroup *group, const struct cgroup_limits *limits,
                  struct best_effort *effort, struct error *error)
{
    static const struct cgroup_limits none = CGROUP_NO_LIMITS;
    *group = (struct cgroup){.limits = *limits, .memory_alarm = -1};
    if (memcmp(limits, &none, sizeof(none)) == 0)
        return 0;

    AUTO_LAYOUT struct layout layout = {0};
    struct obstacles obstacles = {0};
    prepare(group, &layout, &obstacles);
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        if (!is_limited(group, each))
            continue;
        *error = obstacles.of[each];
        if (*error->text == '\0' && set_limit(group, &layout, each, error) == 0)
            continue;
        group->limits.of[each] = CGROUP_UNLIMITED;
        if (effort != NULL)
            error_prefix(error, "cannot limit %s", controller_feature(each));
        if (effort == NULL || excuse(group, &obstacles, each, effort, error) < 0) {
            cgroup_remove(group);
            return -1;
        }
    }
    return 0;
}

bool cgroup_exists(const struct cgroup *group)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        if (group->nodes[i].path != NULL)
            return true;
    }
    return false;
}

bool cgroup_is_in_run(void)
{
    AUTO_TEXT struct text groups = {0};
    struct error unreadable;
    if (file_read(AT_FDCWD, "/proc/self/cgroup", 1 << 16, &groups, &unreadable) < 0)
        return true;
    char *rest = NULL;
    for (char *name = strtok_r(groups.data, "/\n", &rest); name != NULL;
         name = strtok_r(NULL, "/\n", &rest)) {
        if (node_is_name(name, ""))
            return true;
    }
    return false;
}

pid_t cgroup_fork(struct cgroup *group, struct error *error)
{
    if (group->unified != NULL) {
        AUTO_CLOSE int leaf = openat(group->unified->fd, LEAF, O_PATH | O_CLOEXEC);
        struct clone_args arguments = {
            .flags = CLONE_INTO_CGROUP,
            .exit_signal = SIGCHLD,
            .cgroup = (unsigned)leaf,
        };
        pid_t pid = leaf < 0 ? -1 : (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
        group->born_inside = pid == 0;
        /* Seccomp filters often forbid clone3. Any other cause, cgroup_enter will meet too. */
        if (pid >= 0)
            return pid;
    }
    pid_t pid = fork();
    return pid < 0 ? fail_errno(error, "cannot start a process") : pid;
}

int cgroup_enter(const struct cgroup *group, struct error *error)
{
    for (const struct node *node = group->nodes; node < group->nodes + CONTROLLER_COUNT; node++) {
        if (node->path == NULL || (node == group->unified && group->born_inside))
            continue;
        /* A thread that moves only itself spares the kernel a global lock and an RCU wait. */
        const char *file = node == group->unified ? LEAF "/cgroup.procs" : "tasks";
        if (file_put(node->fd, file, "0", error) < 0)
            return fail_prefix(error, "cannot enter the cgroup %s", node->path);
    }
    return 0;
}

static char *members_of(const struct cgroup *group, const struct node *node)
{
    return str_format("%s%s/cgroup.procs", node->path, node == group->unified ? "/" LEAF : "");
}

int cgroup_open_members(const struct cgroup *group)
{
    for (const struct node *node = group->nodes; node < group->nodes + CONTROLLER_COUNT; node++) {
        if (node->path == NULL)
            continue;
        AUTO_FREE char *members = members_of(group, node);
        return open(members, O_RDONLY | O_CLOEXEC);
    }
    return -1;
}

int cgroup_adopt(const struct cgroup *group, pid_t pid, struct error *error)
{
    AUTO_LAYOUT struct layout own = {0};
    AUTO_STRLIST struct strlist done = {0};
    AUTO_FREE char *number = str_format("%d", pid);
    if (layout_read(&own, error) < 0)
        return -1;
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        const struct node *node = own.of[each].unified ? group->unified : group->node_of[each];
        if (own.of[each].path == NULL)
            continue;
        AUTO_FREE char *members =
            node ? members_of(group, node) : path_join(own.of[each].path, "cgroup.procs");
        if (!strlist_has(&done, members) && file_put(AT_FDCWD, members, number, error) < 0)
            return -1;
        strlist_add(&done, members);
    }
    return 0;
}

void cgroup_release(const struct cgroup *group, pid_t pid)
{
    struct error error;
    AUTO_LAYOUT struct layout own = {0};
    AUTO_FREE char *number = str_format("%d", pid);
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        if (group->node_of[each] == NULL || (!own.of[each].path && layout_read(&own, &error) < 0))
            continue;
        /*
         * The process has one thread, and v1 moves a thread without waiting for the whole machine.
         */
        AUTO_FREE char *file =
            str_format("%s/%s", own.of[each].path, own.of[each].unified ? "cgroup.procs" : "tasks");
        if (file_put(AT_FDCWD, file, number, &error) < 0)
            report("warning: the limits will bind the work after the command too: %s", error.text);
    }
}

static bool in_v2(const struct cgroup *group, enum controller controller)
{
    return group->unified != NULL && group->node_of[controller] == group->unified;
}

static int64_t read_counter(const struct node *node, const char *file, const char *key)
{
    return node == NULL ? -1 : control_read(node->fd, file, key);
}

struct pollfd cgroup_memory_alarm(const struct cgroup *group)
{
    return (struct pollfd){
        .fd = group->memory_alarm,
        .events = in_v2(group, CONTROLLER_MEMORY) ? POLLPRI : POLLIN,
    };
}

bool cgroup_out_of_memory(struct cgroup *group)
{
    if (group->memory_alarm < 0 || group->out_of_memory)
        return group->out_of_memory;
    const struct node *node = group->node_of[CONTROLLER_MEMORY];
    char counters[512] = "";
    eventfd_t alarms;
    if (in_v2(group, CONTROLLER_MEMORY)) {
        group->out_of_memory = pread(group->memory_alarm, counters, sizeof(counters) - 1, 0) > 0 &&
                               control_parse(counters, "oom") > 0;
    } else if (eventfd_read(group->memory_alarm, &alarms) == 0) {
        /* v1 also rings for a shortage in any cgroup above. */
        group->out_of_memory = read_counter(node, "memory.memsw.failcnt", NULL) > 0 ||
                               read_counter(node, "memory.failcnt", NULL) > 0;
    }
    return group->out_of_memory;
}

struct cgroup_usage cgroup_usage(const struct cgroup *group)
{
    const struct node *memory = group->node_of[CONTROLLER_MEMORY];
    const struct node *pids = group->node_of[CONTROLLER_PIDS];
    const bool v2 = in_v2(group, CONTROLLER_MEMORY);
    return (struct cgroup_usage){
        .peak_bytes = read_counter(memory, v2 ? "memory.peak" : "memory.max_usage_in_bytes", NULL),
        .user_us = read_counter(group->unified, "cpu.stat", "user_usec"),
        .system_us = read_counter(group->unified, "cpu.stat", "system_usec"),
        .refused_forks = read_counter(pids, "pids.events", "max"),
        .oom_kills = read_counter(memory, v2 ? "memory.events" : "memory.oom_control", "oom_kill"),
    };
}

static void try_put(const struct node *node, const char *file, const char *value)
{
    struct error ignored;
    if (node != NULL)
        (void)!file_put(node->fd, file, value, &ignored);
}

void cgroup_spare_memory(const struct cgroup *group, uint64_t bytes)
{
    const struct node *node = group->node_of[CONTROLLER_MEMORY];
    AUTO_FREE char *limit = str_format("%" PRIu64, group->limits.of[CONTROLLER_MEMORY] + bytes);
    if (in_v2(group, CONTROLLER_MEMORY)) {
        try_put(node, "memory.max", limit);
    } else {
        /* The first must never be below the second. */
        try_put(node, "memory.memsw.limit_in_bytes", limit);
        try_put(node, "memory.limit_in_bytes", limit);
    }
}

void cgroup_shut(const struct cgroup *group)
{
    try_put(group->unified, "cgroup.kill", "1");
    try_put(group->node_of[CONTROLLER_PIDS], "pids.max", "0");
    if (in_v2(group, CONTROLLER_CPU))
        try_put(group->unified, "cpu.max", "max");
    else
        try_put(group->node_of[CONTROLLER_CPU], "cpu.cfs_quota_us", "-1");
}

void cgroup_remove(struct cgroup *group)
{
    cleanup_close(&group->memory_alarm);
    /* The usual case, which saves node_remove a search. */
    if (group->unified != NULL)
        unlinkat(group->unified->fd, LEAF, AT_REMOVEDIR);
    /* Last to first: pids, which stops forks, before memory, which is slowest to go. */
    for (size_t i = CONTROLLER_COUNT; i-- > 0;) {
        struct error error;
        if (group->nodes[i].path != NULL && node_remove(&group->nodes[i], &error) < 0)
            report("warning: %s", error.text);
    }
    home_leave(&group->home);
    *group = CGROUP_NONE;
}

void cgroup_sweep(const struct cgroup *group)
{
    for (size_t i = CONTROLLER_COUNT; i-- > 0;) {
        if (group->nodes[i].path != NULL) {
            AUTO_FREE char *parent = path_parent(group->nodes[i].path);
            node_sweep(parent, SWEEP_REMOVE);
        }
    }
    home_sweep_scopes(&group->home);
}
