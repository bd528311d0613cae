#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/events.h"
#include "base/program.h"
#include "base/units.h"
#include "commands.h"
#include "tc/device.h"
#include "tc/probe.h"

enum {
    RECOUNT_MS = 500,
    SIGNAL_PASSES = 3
};

static const struct usage usage = {
    "watch [OPTION]... PID",
    "Reports each TCP connection outside the policy that a process or its descendants make, until\n"
    "they have all ended.",
    .permute = true,
};

struct watch {
    struct probe *probe;
    int signal;
    bool violated;
};

static void on_violation(void *context, const struct decision *decision)
{
    struct watch *watch = context;
    watch->violated = true;
    /* The kernel has already stopped or killed the one that connected. */
    for (int pass = 0; watch->signal != 0 && pass < SIGNAL_PASSES; pass++)
        probe_signal(watch->probe, watch->signal);
    AUTO_FREE char *line = decision_describe(decision);
    if (events_fd() < 0)
        report("process %u connected to %s", decision->pid, line + sizeof("denied"));
}

static int follow(struct watch *watch, pid_t root, struct error *error)
{
    struct journal journal = {on_violation, watch};
    struct reports *reports = reports_open(probe_reports(watch->probe), "watch", &journal, error);
    if (reports == NULL)
        return -1;
    struct event event = event_begin("probe");
    event_bool(&event, "armed", true);
    event_end(&event);

    /* While the first process lives there is no need to count the others. */
    AUTO_CLOSE int first = (int)syscall(SYS_pidfd_open, root, 0);
    do {
        struct pollfd watched[] = {{probe_reports(watch->probe), POLLIN, 0}, {first, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), first < 0 ? RECOUNT_MS : -1);
        reports_drain(reports);
        if (watched[1].revents != 0)
            close(fd_take(&first));
    } while (first >= 0 || probe_signal(watch->probe, 0) > 0);
    reports_drain(reports);
    reports_close(reports);
    journal_flush(&journal);
    return 0;
}

int command_watch(int argc, char **argv)
{
    static const int signals[] = {[RESPONSE_FREEZE] = SIGSTOP, [RESPONSE_KILL] = SIGKILL};
    static const enum key gateway_keys[] = {KEY_HOST_PORT, KEY_PUBLISH, KEY_MAX_CONNECTIONS,
                                            KEY_MAX_SENT, KEY_COUNT};
    AUTO_NETWORK_POLICY struct network_policy request = {0};
    int status = network_policy_parse(&request, &usage, 1, argc, argv, NULL);
    if (status != PROCEED)
        return status;

    struct error error;
    struct plan *plan = &request.plan;
    const struct net_settings *settings = &request.settings;
    struct watch watch = {.signal = settings->audit ? 0 : signals[settings->on_violation]};
    struct ip_list own = {0};
    uint64_t pid;
    if (parse_number(plan->command[0], 1, INT32_MAX, &pid, &error) == 0 &&
        net_settings_exclude_requests(settings, plan, "watch", &error) == 0 &&
        net_settings_exclude_names(settings, "watch", &plan->effort, &error) == 0 &&
        net_settings_exclude(plan, gateway_keys, "watch", &plan->effort, &error) == 0 &&
        host_addresses(&own, &error) == 0)
        watch.probe = probe_start((pid_t)pid, &settings->rules, &own, watch.signal, &error);
    free(own.items);
    int result = watch.probe ? follow(&watch, (pid_t)pid, &error) : -1;
    probe_stop(watch.probe);
    if (result < 0)
        return refuse(&error);
    return watch.violated ? EXIT_DENIED : 0;
}
