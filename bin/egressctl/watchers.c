/* The eBPF around a VMM, in the front process of `egressctl run`. */
#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "gateway/namespace.h"
#include "gateway/talk.h"
#include "net/loop.h"
#include "net/synthetic.h"
#include "tc/filter.h"
#include "tc/hook.h"
#include "tc/probe.h"
#include "watchers.h"

struct feed {
    struct watcher watcher;
    struct reports *reports;
};

struct watchers {
    struct gate *gate;
    struct gate_filter offer;
    /* -1 until there is a TAP. */
    int loop;
    int keeper;
    struct journal journal;
    struct tc_filter filter;
    struct feed drops, connects;

    /* The thread's, until it has written to `armed`. */
    struct watcher armed;
    const pid_t *root;
    int signal;
    struct probe *probe;
    struct error failure;
};

static void on_denial(void *context, const struct decision *decision)
{
    talk_denial(((const struct watchers *)context)->keeper, decision, false);
}

static void on_reports(struct watcher *watcher, uint32_t events)
{
    (void)events;
    reports_drain(CONTAINER_OF(watcher, struct feed, watcher)->reports);
}

static int follow(struct watchers *watchers, struct feed *feed, int map, const char *event,
                  struct error *error)
{
    *feed = (struct feed){{map, on_reports}, reports_open(map, event, &watchers->journal, error)};
    if (feed->reports == NULL)
        return -1;
    return loop_add(watchers->loop, &feed->watcher, EPOLLIN) < 0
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
    struct watchers *watchers = context;
    watchers->probe = probe_start(*watchers->root, &(struct net_rules){0}, &(struct ip_list){0},
                                  watchers->signal, &watchers->failure);
    eventfd_write(watchers->armed.fd, 1);
    return NULL;
}

static void on_armed(struct watcher *watcher, uint32_t events)
{
    (void)events;
    struct watchers *watchers = CONTAINER_OF(watcher, struct watchers, armed);
    bool armed = watchers->probe != NULL &&
                 follow(watchers, &watchers->connects, probe_reports(watchers->probe), "watch",
                        &watchers->failure) == 0;
    struct event event = event_begin("probe");
    event_bool(&event, "armed", armed);
    if (!armed)
        event_string(&event, "failure", watchers->failure.text);
    event_end(&event);
}

static int load_filter(struct watchers *watchers, const struct net_settings *settings,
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
    return tc_filter_load(&watchers->filter, &settings->rules, &(struct ip_list){0}, &link, error);
}

static int load(void *context, int keeper, int *program, struct error *error)
{
    struct watchers *watchers = context;
    const struct net_settings *settings = &watchers->gate->settings;
    watchers->loop = epoll_create1(EPOLL_CLOEXEC);
    watchers->keeper = keeper;
    watchers->journal = (struct journal){on_denial, watchers};
    watchers->armed = (struct watcher){eventfd(0, EFD_CLOEXEC), on_armed};
    /* The keeper does the rest, and says why. */
    watchers->signal = settings->on_violation == RESPONSE_LOG ? 0 : SIGSTOP;
    /* A container may forbid bpf(2) whatever the capabilities say. The gateway needs none. */
    if (load_filter(watchers, settings, error) < 0)
        return error->code == EPERM || error->code == ENOSYS
                   ? 0
                   : best_effort_excuse(&watchers->gate->plan->effort, "ebpf", error);
    if (follow(watchers, &watchers->drops, watchers->filter.reports, "packet", error) < 0)
        return -1;
    *program = watchers->filter.program;

    pthread_t thread;
    if (loop_add(watchers->loop, &watchers->armed, EPOLLIN | EPOLLONESHOT) < 0)
        return fail_errno(error, "cannot wait for the probe");
    if (pthread_create(&thread, NULL, arm_probe, watchers) == 0)
        pthread_detach(thread);
    else
        arm_probe(watchers);
    return 0;
}

struct watchers *watchers_offer(struct gate *gate, const pid_t *keeper)
{
    if (!programs_may_load())
        return NULL;
    /* It is never freed, because the probe's thread may still be at work at the end. */
    struct watchers *watchers = mem_alloc(sizeof(*watchers));
    *watchers = (struct watchers){
        .gate = gate, .offer = {watchers, load, hook_attach}, .loop = -1, .root = keeper};
    gate->filter = &watchers->offer;
    return watchers;
}

static void watch_reports(void *context, struct watch *watch)
{
    watch_add(watch, ((const struct watchers *)context)->loop, POLLIN);
}

static int read_reports(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    const struct watchers *watchers = context;
    if (watch_ready(watch, watchers->loop, POLLIN))
        loop_turn(watchers->loop, 0);
    return 0;
}

struct part watchers_part(struct watchers *watchers)
{
    return watchers ? (struct part){watchers, watch_reports, read_reports} : (struct part){0};
}

void watchers_finish(struct watchers *watchers)
{
    if (watchers == NULL || watchers->loop < 0)
        return;
    loop_turn(watchers->loop, 0);
    journal_flush(&watchers->journal);
}
