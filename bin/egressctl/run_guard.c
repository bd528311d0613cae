/* The eBPF around a VMM, in the front process of `egressctl run`. */
#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "net/filter.h"
#include "net/loop.h"
#include "net/namespace.h"
#include "net/probe.h"
#include "net/synthetic.h"
#include "run.h"

struct feed {
    struct watcher watcher;
    struct reports *reports;
};

struct guard {
    int loop;
    int keeper;
    struct journal journal;
    struct tc_filter filter;
    struct feed drops, connects;

    /* The thread's, until it has written to `armed`. */
    struct watcher armed;
    pid_t root;
    int signal;
    struct probe *probe;
    struct error failure;
};

bool guard_possible(void)
{
    return programs_may_load();
}

static void on_denial(void *context, const struct decision *decision)
{
    message_denial(((const struct guard *)context)->keeper, decision, false);
}

static void on_reports(struct watcher *watcher, uint32_t events)
{
    (void)events;
    reports_drain(CONTAINER_OF(watcher, struct feed, watcher)->reports);
}

static int follow(struct guard *guard, struct feed *feed, int map, const char *event,
                  struct error *error)
{
    *feed = (struct feed){{map, on_reports}, reports_open(map, event, &guard->journal, error)};
    if (feed->reports == NULL)
        return -1;
    return loop_add(guard->loop, &feed->watcher, EPOLLIN) < 0
               ? fail_errno(error, "cannot wait for the kernel's reports")
               : 0;
}

/*
 * Reading the kernel's types takes longer than restoring a snapshot, so the VMM does not wait for
 * it. The probe is an alarm, and the namespace is the wall. A VMM has no reason to connect
 * anywhere, since its guest's traffic comes through the TAP: so the probe has no rules.
 */
static void *arm_probe(void *context)
{
    struct guard *guard = context;
    guard->probe = probe_start(guard->root, &(struct net_rules){0}, &(struct ip_list){0},
                               guard->signal, &guard->failure);
    eventfd_write(guard->armed.fd, 1);
    return NULL;
}

static void on_armed(struct watcher *watcher, uint32_t events)
{
    (void)events;
    struct guard *guard = CONTAINER_OF(watcher, struct guard, armed);
    bool armed =
        guard->probe != NULL &&
        follow(guard, &guard->connects, probe_reports(guard->probe), "watch", &guard->failure) == 0;
    struct event event = event_begin("probe");
    event_bool(&event, "armed", armed);
    if (!armed)
        event_string(&event, "failure", guard->failure.text);
    event_end(&event);
}

static int load_filter(struct guard *guard, const struct net_settings *settings,
                       struct error *error)
{
    const struct wide_address guest = ip_to_wide(INSIDE_ADDRESS);
    const struct link_config link = {
        .sources = {{guest, guest}},
        .source_count = 1,
        .own4 = ip_to_wide(GATE_ADDRESS),
        .mac = TAP_GUEST_MAC,
        .check_mac = true,
        .gateway = true,
        .audit = settings->audit,
    };
    /* The gateway knows the host's own addresses, and checks them again. */
    return tc_filter_load(&guard->filter, &settings->rules, &(struct ip_list){0}, &link, error);
}

int guard_start(struct guard **made, struct run *run, int keeper, struct error *error)
{
    const struct net_settings *settings = &run->request.settings;
    struct guard *guard = mem_alloc(sizeof(*guard));
    *made = guard;
    *guard = (struct guard){
        .loop = epoll_create1(EPOLL_CLOEXEC),
        .keeper = keeper,
        .journal = {on_denial, guard},
        .armed = {eventfd(0, EFD_CLOEXEC), on_armed},
        .root = run->child.pid,
        /* The keeper does the rest, and says why. */
        .signal = settings->on_violation == RESPONSE_LOG ? 0 : SIGSTOP,
    };
    if (load_filter(guard, settings, error) < 0) {
        /* A container may forbid bpf(2) whatever the capabilities say. The gateway needs none. */
        if (error->code != EPERM && error->code != ENOSYS &&
            best_effort_excuse(&run->request.invocation.effort, "ebpf", error) < 0)
            return -1;
        message_send(keeper, MESSAGE_FILTER, 0, -1);
        return 0;
    }
    if (follow(guard, &guard->drops, guard->filter.reports, "packet", error) < 0)
        return -1;
    message_send(keeper, MESSAGE_FILTER, 0, guard->filter.program);

    pthread_t thread;
    if (loop_add(guard->loop, &guard->armed, EPOLLIN | EPOLLONESHOT) < 0)
        return fail_errno(error, "cannot wait for the probe");
    if (pthread_create(&thread, NULL, arm_probe, guard) == 0)
        pthread_detach(thread);
    else
        arm_probe(guard);
    return 0;
}

int guard_fd(const struct guard *guard)
{
    return guard ? guard->loop : -1;
}

void guard_step(struct guard *guard)
{
    loop_turn(guard->loop, 0);
}

void guard_finish(struct guard *guard)
{
    if (guard == NULL)
        return;
    guard_step(guard);
    journal_flush(&guard->journal);
}
