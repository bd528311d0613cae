#include "vm/pool.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/packet.h"
#include "base/program.h"
#include "base/units.h"
#include "base/watch.h"
#include "cgroup/cgroup.h"
#include "channel/caller.h"
#include "hold/socket.h"
#include "vm/clone.h"
#include "vm/restore.h"

enum {
    /*
     * A new clone would slow a short command, so a taken one is replaced at its end, or after this.
     */
    REFILL_DELAY_MS = 1000,
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 60 * 1000,
    CALLERS_MOST = 256,
    PIDS_MOST = 4194304,
};

enum state {
    STATE_STARTING,
    STATE_READY,
    STATE_TAKEN,
    STATE_RETIRED
};

struct member {
    pid_t pid;
    int control;
    enum state state;
    char sum[CHECKSUM_DIGITS + 1];
    /* Once taken: until when it is not replaced. */
    uint64_t spared_until;
};

struct pool {
    struct plan *plan;
    const struct pool_settings *settings;
    /* A real path. */
    char *snapshot;
    struct child signals;
    struct listener listener;
    struct watch watch;
    VEC(struct member) members;
    /* Those that have been told of the snapshot, and have yet to ask for a clone. */
    VEC(int) callers;
    /* Some clone has been ready, so one that fails is worth trying again. */
    bool proven;
    bool has_been_full;
    uint64_t retry_at;
    uint64_t retry_ms;
    size_t announced;
    bool ending;
};

static size_t count(const struct pool *pool, enum state state)
{
    size_t found = 0;
    vec_each (member, &pool->members)
        found += member->state == state;
    return found;
}

static void put_off(struct pool *pool)
{
    pool->retry_ms = MIN(MAX(2 * pool->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
    pool->retry_at = now_ms() + pool->retry_ms;
}

static int start_member(struct pool *pool, struct error *error)
{
    const int control = STDERR_FILENO + 1;
    int ends[2];
    if (packet_pair(ends, false, error) < 0)
        return -1;
    const pid_t pid = fork();
    if (pid == 0) {
        if (dup2(ends[1], control) < 0 || close_range((unsigned)control + 1, ~0U, 0) < 0 ||
            child_restore_signals(&pool->signals, error) < 0)
            _exit(EXIT_REFUSED);
        _exit(clone_run(pool->plan, pool->snapshot, pool->signals.parent, control));
    }
    close(ends[1]);
    if (pid < 0) {
        cleanup_close(&ends[0]);
        return fail_errno(error, "cannot start a process");
    }
    vec_push(&pool->members,
             (struct member){.pid = pid, .control = ends[0], .state = STATE_STARTING});
    return 0;
}

/* Starts the clones that are due. Returns the milliseconds until another may be. */
static int refill(struct pool *pool)
{
    const uint64_t now = now_ms();
    if (now < pool->retry_at)
        return (int)(pool->retry_at - now);
    const size_t ready = count(pool, STATE_READY);
    size_t starting = count(pool, STATE_STARTING);
    size_t spared = 0;
    int wait = INT_MAX;
    vec_each (member, &pool->members) {
        if (member->state == STATE_TAKEN && ready > 0 && now < member->spared_until) {
            spared++;
            wait = MIN(wait, (int)(member->spared_until - now));
        }
    }
    const bool doubtful = !pool->proven || pool->retry_ms > 0;
    const size_t at_once = doubtful ? 1 : (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    for (; starting < at_once && ready + starting + spared < pool->settings->size; starting++) {
        struct error error;
        if (start_member(pool, &error) < 0) {
            report("%s", error.text);
            put_off(pool);
            return (int)pool->retry_ms;
        }
    }
    return wait;
}

/* As sd_notify(3) describes it. */
static void tell_systemd(void)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = path ? strlen(path) : 0;
    if (length == 0 || length >= sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, path, length + 1);
    if (*path == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, ready, strlen(ready), MSG_DONTWAIT, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

static void announce(struct pool *pool)
{
    const size_t ready = count(pool, STATE_READY);
    if (ready == pool->announced)
        return;
    pool->announced = ready;
    struct event event = event_begin("pool");
    event_number(&event, "ready", (int64_t)ready);
    event_number(&event, "size", (int64_t)pool->settings->size);
    event_end(&event);
    if (ready == pool->settings->size && !pool->has_been_full) {
        pool->has_been_full = true;
        tell_systemd();
    }
}

static void retire(struct member *member)
{
    member->state = STATE_RETIRED;
    kill(member->pid, SIGTERM);
}

/* Returns false when the member has ended. */
static bool hear_member(struct pool *pool, struct member *member)
{
    if (lease_receive(member->control, member->sum, sizeof(member->sum), NULL, 0) > 0) {
        member->state = STATE_READY;
        pool->proven = true;
        pool->retry_ms = 0;
        return true;
    }
    close(member->control);
    waitpid(member->pid, NULL, 0);
    if (member->state == STATE_STARTING || member->state == STATE_READY)
        put_off(pool);
    return false;
}

static void answer(struct pool *pool, int caller)
{
    char sum[CHECKSUM_DIGITS + 1];
    if (lease_receive(caller, sum, sizeof(sum), NULL, 0) <= 0)
        return;
    vec_each (member, &pool->members) {
        if (member->state != STATE_READY)
            continue;
        /* Another sum means that the snapshot has been made anew. */
        if (str_equal(member->sum, sum)) {
            member->state = STATE_TAKEN;
            member->spared_until = now_ms() + REFILL_DELAY_MS;
            /* First, so that the events never count a clone that a caller has seen. */
            announce(pool);
            if (lease_send(member->control, "serve", &caller, 1) == 0)
                return;
        }
        retire(member);
    }
    lease_send(caller, LEASE_EMPTY, NULL, 0);
}

static void accept_caller(struct pool *pool)
{
    struct error ignored;
    AUTO_FREE char *hello = str_format(LEASE_HELLO "%s", pool->snapshot);
    AUTO_CLOSE int caller = accept4(pool->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (caller >= 0 && socket_check_peer(caller, &ignored) >= 0 &&
        lease_send(caller, hello, NULL, 0) == 0)
        vec_push(&pool->callers, fd_take(&caller));
}

static void take_signal(void *context, struct caught signal)
{
    struct pool *pool = context;
    const int number = signal.number;
    if (number == SIGTSTP)
        stop_self(number);
    else if (number == SIGTERM || number == SIGINT || number == SIGQUIT || number == SIGHUP)
        pool->ending |= !caller_ignores(number);
}

static void turn(struct pool *pool)
{
    struct watch *watch = &pool->watch;
    const int wait = refill(pool);
    watch_clear(watch);
    watch_add(watch, pool->signals.signals, POLLIN);
    if (pool->callers.count < CALLERS_MOST)
        watch_add(watch, pool->listener.fd, POLLIN);
    vec_each (member, &pool->members)
        watch_add(watch, member->control, POLLIN);
    vec_each (caller, &pool->callers)
        watch_add(watch, *caller, POLLIN);
    watch_wait(watch, wait);

    for (size_t i = pool->members.count; i-- > 0;) {
        struct member *member = &pool->members.items[i];
        if (watch_ready(watch, member->control, POLLIN) && !hear_member(pool, member))
            *member = pool->members.items[--pool->members.count];
    }
    for (size_t i = pool->callers.count; i-- > 0;) {
        int *caller = &pool->callers.items[i];
        if (watch_ready(watch, *caller, POLLIN)) {
            answer(pool, *caller);
            close(*caller);
            *caller = pool->callers.items[--pool->callers.count];
        }
    }
    if (watch_ready(watch, pool->listener.fd, POLLIN))
        accept_caller(pool);
    if (watch_ready(watch, pool->signals.signals, POLLIN))
        relay_all(pool->signals.signals, take_signal, pool);
    announce(pool);
}

/* The clones that are in use go on until their callers have done. */
static void drain(struct pool *pool)
{
    listener_close(&pool->listener);
    vec_each (caller, &pool->callers)
        close(*caller);
    vec_each (member, &pool->members) {
        if (member->state != STATE_TAKEN)
            retire(member);
        close(member->control);
    }
    vec_each (member, &pool->members) {
        if (member->state != STATE_TAKEN)
            waitpid(member->pid, NULL, 0);
    }
}

static int check_snapshot(struct pool *pool, struct error *error)
{
    struct vm_spec spec = VM_SPEC_EMPTY;
    struct snapshot *snapshot = snapshot_open(pool->settings->snapshot, error);
    int result = snapshot ? restore_settle_with(&spec, pool->plan, snapshot, error) : -1;
    if (result == 0 && spec.tap.device != NULL)
        result = fail(error, "a pool has no network of its own; put egressctl before each fcboot");
    if (result == 0)
        pool->snapshot = str_copy(snapshot->path);
    vm_spec_free(&spec);
    return result;
}

static int serve(struct pool *pool, struct error *error)
{
    /* Each clone takes a descriptor. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (child_prepare(&pool->signals, error) < 0 ||
        listener_open(&pool->listener, pool->settings->socket, error) < 0)
        return -1;
    while (!pool->ending && (pool->proven || pool->retry_ms == 0))
        turn(pool);
    drain(pool);
    return pool->ending ? 0 : fail(error, "%s", "");
}

int pool_run(struct plan *plan, const struct pool_settings *settings, struct error *error)
{
    /* Only a process that is alone in its cgroup can move into a leaf, so do it before forking. */
    struct cgroup_limits limits = CGROUP_NO_LIMITS;
    limits.of[CONTROLLER_MEMORY] = UINT64_C(1) << 40;
    limits.of[CONTROLLER_PIDS] = PIDS_MOST;
    struct cgroup room;
    struct pool pool = {.plan = plan, .settings = settings};
    int result = check_snapshot(&pool, error);
    if (result == 0 && cgroup_create(&room, &limits, &plan->effort, error) < 0)
        result = fail_prefix(error, "cannot give the VMMs cgroups");
    if (result == 0) {
        result = serve(&pool, error);
        cgroup_remove(&room);
    }
    free(pool.members.items);
    free(pool.callers.items);
    watch_free(&pool.watch);
    free(pool.snapshot);
    return result;
}
