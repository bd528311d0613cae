#include "trace/observer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/path.h"
#include "trace/lore.h"
#include "trace/syscalls.h"

enum {
    DNS_PORT = 53
};

static bool could_be_refusal(long code)
{
    return code == ENOENT || code == EACCES || code == EPERM || code == EROFS || code == EBUSY ||
           code == EXDEV || code == ENOTDIR;
}

/* Whether the host has what the use needs, so that without a sandbox it could have worked. */
static bool is_possible(const struct use *use)
{
    return use->action == ACTION_CREATE ? use->place.obstacle == 0 : place_exists(&use->place);
}

static bool is_harmless(const struct use *use)
{
    const bool glance = use->action == ACTION_LOOK && !use->entering;
    return use->asking || (glance && S_ISDIR(use->place.status.st_mode)) ||
           lore_is_probe(use->place.path, action_writes(use->action));
}

/* Returns whether this use is the one that the call failed on. */
static bool blame(struct observer *observer, pid_t thread, const struct use *use, long code)
{
    if (!is_possible(use))
        return true;
    const struct ruling bare = sandbox_decide(&observer->sandbox, &use->place, use->action);
    if (ruling_allows(&bare) && code != EACCES)
        return false;
    const char *action = use->entering ? "enter" : use->asking ? "ask" : action_names[use->action];
    const struct attempt attempt = {"path", action, use->place.path, thread};
    if (denials_repeat(&observer->denials, &attempt))
        return true;
    struct ruling ruling = sandbox_judge(&observer->sandbox, &use->place, use->action);
    if (ruling_allows(&ruling))
        return false;
    ruling.harmless = is_harmless(use);
    denials_add(&observer->denials, &attempt, ruling);
    return true;
}

/* A hidden file reads as empty, and a bare directory lists little: neither gives an error. */
static void check_success(struct observer *observer, pid_t thread, const struct use *use)
{
    const struct place *place = &use->place;
    if (use->action != ACTION_READ)
        return;
    if (guards_cover(&observer->sandbox.guards, place->path, GUARD_HIDE) != NULL) {
        blame(observer, thread, use, 0);
    } else if (S_ISDIR(place->status.st_mode) &&
               str_equal(sandbox_decide(&observer->sandbox, place, ACTION_READ).reason, "bare")) {
        struct ruling ruling = ruling_deny("not-granted", "it shows only what is granted", NULL);
        ruling_add_cure(&ruling, KEY_RO, line_path(place->path, false));
        ruling.caution = lore_caution(place->path);
        ruling.harmless = true;
        denials_add(&observer->denials, &(struct attempt){"path", "read", place->path, thread},
                    ruling);
    }
}

static void blame_move(struct observer *observer, pid_t thread, const struct request *request)
{
    const struct place *from = &request->uses.items[0].place;
    const struct place *to = &request->uses.items[1].place;
    struct stat source;
    struct stat target;
    if (stat(from->directory, &source) < 0 || stat(to->directory, &target) < 0 ||
        source.st_dev != target.st_dev)
        return;
    denials_add(&observer->denials, &(struct attempt){"path", "move", from->path, thread},
                ruling_deny("across-mounts",
                            "it cannot be renamed or linked across grants, but can be copied",
                            NULL));
}

struct port {
    char *number;
    bool only_outside;
};

static bool is_served_only_outside(struct observer *observer, pid_t thread, uint16_t number)
{
    AUTO_FREE char *name = str_format("%u", number);
    struct port *port = table_find(&observer->ports, name);
    if (port == NULL) {
        port = table_add(&observer->ports, name, sizeof(*port));
        port->only_outside =
            hosts_is_listening(getpid(), number) && !hosts_is_listening(thread, number);
    }
    return port->only_outside;
}

/* What never comes to a gate. */
static void check_connection(struct observer *observer, pid_t thread, const struct request *request,
                             long code)
{
    const struct net_target target = {request->address, .has_address = true, .port = request->port};
    if (hosts_is_loopback(target.address)
            ? (code != ECONNREFUSED && code != EINPROGRESS) ||
                  !is_served_only_outside(observer, thread, target.port)
            : code != ENETUNREACH || policy_has_egress(observer->policy))
        return;
    AUTO_FREE char *subject = net_target_format(&target);
    const struct attempt attempt = {"host", "connect", subject, thread};
    if (denials_repeat(&observer->denials, &attempt))
        return;
    struct ruling ruling = ruling_deny("no-network", "there is no network to look a name up", NULL);
    struct error unusable;
    if ((target.port == DNS_PORT ||
         hosts_judge(observer->policy, &target, false, &ruling, &unusable) == 0) &&
        !ruling_allows(&ruling))
        denials_add(&observer->denials, &attempt, ruling);
}

static void *on_starting(void *context, pid_t thread, const struct seccomp_data *call)
{
    const struct observer *observer = context;
    if (observer->lesson != NULL)
        lesson_note_call(observer->lesson, thread, call);
    return request_read(thread, call);
}

static void check_failure(struct observer *observer, pid_t thread, const struct request *request,
                          long code)
{
    vec_each (use, &request->uses) {
        if (blame(observer, thread, use, code))
            return;
    }
    if (code == EXDEV && request->moves)
        blame_move(observer, thread, request);
}

static void on_finished(void *context, pid_t thread, void *state, long result)
{
    struct observer *observer = context;
    struct request *request = state;
    /* As for mmap, whose addresses can look negative. */
    const long code = result < 0 && result > -4096 ? -result : 0;
    if (request->port != 0) {
        check_connection(observer, thread, request, code);
    } else if (could_be_refusal(code)) {
        check_failure(observer, thread, request, code);
    } else if (code == 0) {
        check_success(observer, thread, request->uses.items);
    } else if (code == EEXIST && !request->moves) {
        /* As for mkdir -p, which then relies on the directory. */
        request->uses.items->action = ACTION_LOOK;
    }
    if (observer->lesson != NULL && (code == 0 || (code == EEXIST && !request->moves)))
        needs_note(&observer->lesson->needs, request);
    request_free(request);
}

static void on_refused(void *context, pid_t thread, const struct seccomp_data *call)
{
    struct observer *observer = context;
    AUTO_FREE char *name = call_name(call->nr);
    AUTO_FREE char *subject = name == NULL ? str_format("%d", call->nr)
                              : str_equal(name, "socket")
                                  ? str_format("socket(%d, %d, %d)", (int)call->args[0],
                                               (int)(call->args[1] & 0xf), (int)call->args[2])
                                  : str_copy(name);
    const struct attempt attempt = {"syscall", "call", subject, thread};
    if (!denials_repeat(&observer->denials, &attempt))
        denials_add(&observer->denials, &attempt,
                    syscalls_judge(observer->policy, &observer->tracer.filter, call));
}

int observer_socket(int ends[2], struct error *error)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0)
        return fail_errno(error, "cannot make a line to scwrap");
    return 0;
}

/* Gives the sender as this process knows it, 0 at the end of the line, or -1. */
static pid_t receive_greeting(int socket, struct traced_greeting *greeting)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred))];
    } control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){greeting, sizeof(*greeting)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    const ssize_t length = recvmsg(socket, &message, MSG_TRUNC);
    if (length != sizeof(*greeting) || control.header.cmsg_type != SCM_CREDENTIALS)
        return length == 0 ? 0 : -1;
    struct ucred sender;
    memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
    return sender.pid;
}

int observer_attach(struct observer *observer, int socket, struct error *error)
{
    struct traced_greeting greeting;
    const pid_t pid = receive_greeting(socket, &greeting);
    if (pid <= 0)
        return pid == 0 ? 0 : fail(error, "cannot understand scwrap; is it of another version?");
    observer->tracer =
        (struct tracer){{on_starting, on_finished, on_refused, observer}, greeting.filter};
    struct traced_reply reply = {0};
    request_watch(&reply);
    if (sandbox_load(&observer->sandbox, observer->policy, greeting.in_view, error) < 0 ||
        (observer->lesson != NULL &&
         lesson_begin(observer->lesson, &observer->sandbox, &greeting.filter, &reply, error) < 0) ||
        tracer_attach(&observer->tracer, pid, error) < 0)
        return -1;
    observer->attached = true;
    return send(socket, &reply, sizeof(reply), MSG_NOSIGNAL) < 0
               ? fail_errno(error, "cannot start the command")
               : 0;
}

void observer_hear(struct observer *observer, const char *line)
{
    struct gate_event event;
    if (!hosts_read_event(line, &event))
        return;
    if (observer->lesson != NULL)
        lesson_note_host(observer->lesson, &event);
    if (ruling_allows(&event.ruling))
        ruling_free(&event.ruling);
    else
        denials_add(
            &observer->denials,
            &(struct attempt){"host", event.is_lookup ? "resolve" : "connect", event.subject},
            event.ruling);
    free(event.subject);
    free(event.host);
}

void observer_free(struct observer *observer)
{
    vec_each (call, &observer->tracer.unfinished)
        request_free(call->state);
    free(observer->tracer.unfinished.items);
    denials_free(&observer->denials);
    sandbox_free(&observer->sandbox);
    table_free(&observer->ports, NULL);
}
