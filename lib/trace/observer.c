#include "trace/observer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/packet.h"
#include "base/path.h"
#include "base/program.h"
#include "trace/known_paths.h"
#include "trace/syscalls.h"
#include "trace/wall.h"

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
           known_path_is_probe(use->place.path, action_writes(use->action));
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
    const struct attempt attempt = {.kind = "path",
                                    .action = action,
                                    .subject = use->place.path,
                                    .spelling = use->name,
                                    .thread = thread};
    if (denials_repeat(&observer->denials, &attempt))
        return true;
    struct ruling ruling = sandbox_judge(&observer->sandbox, &use->place, use->action);
    /* access(2) tells root outside that a file with any execute bit can be run. */
    if (ruling_allows(&ruling) && use->action == ACTION_LOAD && geteuid() == 0 &&
        (use->place.status.st_mode & 0111) != 0)
        ruling = sandbox_judge(&observer->sandbox, &use->place, ACTION_EXECUTE);
    if (ruling_allows(&ruling))
        return false;
    ruling.harmless = is_harmless(use);
    if (str_list_has("not-granted,no-read", ',', ruling.reason))
        ruling.profile = known_path_profile(use->place.path);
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
        ruling.caution = known_path_caution(place->path);
        ruling.harmless = true;
        denials_add(&observer->denials,
                    &(struct attempt){
                        .kind = "path", .action = "read", .subject = place->path, .thread = thread},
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
    denials_add(&observer->denials,
                &(struct attempt){
                    .kind = "path", .action = "move", .subject = from->path, .thread = thread},
                ruling_deny("across-mounts",
                            "it cannot be renamed or linked across grants, but can be copied",
                            NULL));
}

/* Outside, nothing stops root's chown. Inside, no other user exists, which gives EINVAL. */
static void blame_owner(struct observer *observer, pid_t thread, const struct use *use)
{
    denials_add(&observer->denials,
                &(struct attempt){.kind = "path",
                                  .action = action_names[use->action],
                                  .subject = use->place.path,
                                  .spelling = use->name,
                                  .thread = thread},
                ruling_deny("mode", "it cannot get another owner, since " ROOT_IS_POWERLESS, NULL));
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
    const struct net_target target = {
        .address = request->address, .has_address = true, .port = request->port};
    if (hosts_is_loopback(target.address)
            ? (code != ECONNREFUSED && code != EINPROGRESS) ||
                  !is_served_only_outside(observer, thread, target.port)
            : code != ENETUNREACH || plan_has_egress(observer->plan))
        return;
    AUTO_FREE char *subject = net_target_format(&target);
    const struct attempt attempt = {
        .kind = "host", .action = "connect", .subject = subject, .thread = thread};
    if (denials_repeat(&observer->denials, &attempt))
        return;
    struct ruling ruling = ruling_deny("no-network", "there is no network to look a name up", NULL);
    struct error unusable;
    if ((target.port == DNS_PORT ||
         hosts_judge(observer->plan, &target, NULL, false, &ruling, &unusable) == 0) &&
        !ruling_allows(&ruling))
        denials_add(&observer->denials, &attempt, ruling);
}

static void *on_starting(void *context, pid_t thread, const struct seccomp_data *call)
{
    struct observer *observer = context;
    if (observer->learner != NULL)
        learner_note_call(observer->learner, thread, call);
    if (observer->seeks_causes)
        causes_note_call(&observer->causes, thread, call);
    return request_read(thread, call);
}

static void check_failure(struct observer *observer, pid_t thread, const struct request *request,
                          long code)
{
    vec_each (use, &request->uses) {
        if (code == ENOENT)
            causes_note_missing(&observer->causes, observer->plan, use->place.path);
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
    } else if (request->sets_owner && (code == EINVAL || code == EPERM) && geteuid() == 0) {
        blame_owner(observer, thread, request->uses.items);
    } else if (could_be_refusal(code)) {
        check_failure(observer, thread, request, code);
    } else if (code == 0) {
        check_success(observer, thread, request->uses.items);
    } else if (code == EEXIST && !request->moves) {
        /* As for mkdir -p, which then relies on the directory. */
        request->uses.items->action = ACTION_LOOK;
    }
    if (observer->learner != NULL && (code == 0 || (code == EEXIST && !request->moves)))
        needs_note(&observer->learner->needs, request);
    request_free(request);
}

static void on_refused(void *context, pid_t thread, const struct seccomp_data *call)
{
    struct observer *observer = context;
    if (call->nr == SYS_ptrace)
        causes_note_call(&observer->causes, thread, call);
    AUTO_FREE char *name = call_name(call->nr);
    AUTO_FREE char *subject = name == NULL ? str_format("%d", call->nr)
                              : str_equal(name, "socket")
                                  ? str_format("socket(%d, %d, %d)", (int)call->args[0],
                                               (int)(call->args[1] & 0xf), (int)call->args[2])
                                  : str_copy(name);
    const struct attempt attempt = {
        .kind = "syscall", .action = "call", .subject = subject, .thread = thread};
    if (!denials_repeat(&observer->denials, &attempt))
        denials_add(&observer->denials, &attempt,
                    syscalls_judge(observer->plan, &observer->tracer.filter, call));
}

/* scwrap sends its filter and waits, so the command starts only when this process is confined. */
int observer_attach(struct observer *observer, int socket, struct error *error)
{
    struct traced_request hello;
    struct packet packet = {.bytes = &hello, .size = sizeof(hello)};
    const ssize_t length = packet_receive(socket, &packet, 0);
    if (length == 0)
        return 0;
    if (length != sizeof(hello) || packet.is_cut || packet.sender <= 0)
        return fail(error, "cannot understand scwrap; is it of another version?");
    observer->tracer = (struct tracer){
        .hooks = {.starting = on_starting,
                  .finished = on_finished,
                  .refused = on_refused,
                  .context = observer},
        .filter = hello.filter,
    };
    struct traced_reply reply = {.hears_output = observer->seeks_causes};
    reply.watched[SYS_ptrace] = reply.watched[SYS_clone] = observer->seeks_causes;
    request_watch(&reply);
    if (sandbox_load(&observer->sandbox, observer->plan, error) < 0 ||
        (observer->learner != NULL &&
         learner_begin(observer->learner, &observer->sandbox, &hello.filter, &reply, error) < 0) ||
        tracer_attach(&observer->tracer, packet.sender, error) < 0 ||
        trace_wall_for_tracer(&observer->plan->effort, error) < 0)
        return -1;
    observer->attached = true;
    return packet_send(socket, &(struct packet){.bytes = &reply, .size = sizeof(reply)}, 0) < 0
               ? fail_errno(error, "cannot start the command")
               : 0;
}

void observer_hear(struct observer *observer, const char *line)
{
    struct gate_event event;
    if (!hosts_read_event(line, &event))
        return;
    if (observer->learner != NULL)
        learner_note_host(observer->learner, &event);
    if (ruling_allows(&event.ruling))
        ruling_free(&event.ruling);
    else
        denials_add(&observer->denials,
                    &(struct attempt){.kind = "host",
                                      .action = event.is_lookup    ? "resolve"
                                                : event.is_request ? "request"
                                                                   : "connect",
                                      .subject = event.subject},
                    event.ruling);
    free(event.subject);
    free(event.host);
}

static void add_sentences(const struct strlist *lines, struct text *out)
{
    vec_each (line, lines) {
        text_addf(out, "%s: ", program_name());
        text_add_printable(out, *line);
        text_add(out, "\n");
    }
}

void observer_list(const struct observer *observer, bool failed, struct text *out)
{
    const struct causes *causes = &observer->causes;
    struct failure failure = {.words = &causes->words,
                              .directory = observer->plan->places.directory};
    if (!failed) {
        denials_list(&observer->denials, NULL, out);
        return;
    }
    AUTO_STRLIST struct strlist named = {0};
    AUTO_STRLIST struct strlist sought = {0};
    const bool names_denial = denials_are_named(&observer->denials, &failure);
    if (observer->attached) {
        causes_named(causes, observer->plan, &named);
        causes_sought(causes, observer->plan, &sought);
    }
    failure.is_explained = names_denial || named.count > 0;
    if (observer->attached && !failure.is_explained && sought.count == 0 &&
        denials_count(&observer->denials) == 0)
        causes_possible(observer->plan, &sought);
    if (!names_denial)
        add_sentences(&named, out);
    denials_list(&observer->denials, &failure, out);
    if (names_denial)
        add_sentences(&named, out);
    add_sentences(&sought, out);
}

void observer_free(struct observer *observer)
{
    vec_each (call, &observer->tracer.unfinished)
        request_free(call->state);
    free(observer->tracer.unfinished.items);
    causes_free(&observer->causes);
    denials_free(&observer->denials);
    sandbox_free(&observer->sandbox);
    table_free(&observer->ports, NULL);
}
