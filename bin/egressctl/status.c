#include <net/if.h>
#include <poll.h>
#include <stdio.h>

#include "base/events.h"
#include "base/program.h"
#include "commands.h"
#include "tc/device.h"
#include "tc/filter.h"
#include "tc/hook.h"
#include "tc/xdp.h"

enum {
    OPTION_FOLLOW,
    OPTION_EVENTS
};
enum {
    RECHECK_MS = 1000
};

struct options {
    bool follow;
    const char *events;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)error;
    struct options *options = context;
    options->follow = true;
    if (id == OPTION_EVENTS)
        options->events = value;
    return 0;
}

static const struct usage usage = {
    "status [OPTION]... [DEVICE]",
    "Shows the rules and counters of a device, or of each that has a policy.",
    (const struct option_spec[]){
        {OPTION_FOLLOW, "follow", NULL, "print dropped packets instead, until it is detached"},
        {OPTION_EVENTS, "events", "FILE", "follow, and append them as JSON Lines"},
        {0}},
    on_option,
    .permute = true,
};

static void print_row(struct table_counter counter, const char *verdict, const char *what)
{
    AUTO_TEXT struct text safe = {0};
    text_add_printable(&safe, what);
    printf("%12llu %14llu  %s  %s\n", counter.packets, counter.bytes, verdict, text_string(&safe));
}

static int show(const char *name, int device, struct error *error)
{
    AUTO_FILTER struct tc_filter filter = FILTER_NONE;
    int found = hook_find(device, &filter, error);
    if (found <= 0)
        return found;
    const char *mode;
    if (xdp_mode(device, &mode, error) < 0)
        return -1;
    AUTO_TEXT struct text safe = {0};
    text_add_printable(&safe, name);
    printf("%s: attached with %s", safe.data, hook_kind(device));
    if (mode != NULL)
        printf(", behind %s xdp", mode);
    printf("\n%12s %14s\n", "packets", "bytes");

    struct label label;
    for (uint32_t rule = 0; tc_filter_read_label(&filter, rule + 1, &label); rule++)
        print_row(tc_filter_count(&filter, REASON_COUNT + rule), "pass", label.text);
    for (enum net_reason reason = 0; reason < REASON_COUNT; reason++) {
        struct table_counter counter = tc_filter_count(&filter, reason);
        if (counter.packets > 0)
            print_row(counter, net_reason_allows(reason) ? "pass" : "drop",
                      net_reason_name(reason));
    }
    return 1;
}

static int show_all(struct error *error)
{
    struct if_nameindex *devices = if_nameindex();
    if (devices == NULL)
        return fail_errno(error, "cannot list the devices");
    int result = 1;
    for (const struct if_nameindex *each = devices; each->if_index != 0 && result >= 0; each++)
        result = show(each->if_name, (int)each->if_index, error);
    if_freenameindex(devices);
    return result < 0 ? -1 : 1;
}

static void print_drop(void *context, const struct decision *decision)
{
    (void)context;
    AUTO_FREE char *line = decision_describe(decision);
    puts(line);
    fflush(stdout);
}

/* The program is looked up again each time round, since `attach` may have replaced it. */
static int follow(int device, struct error *error)
{
    struct journal journal = {.denied = events_fd() < 0 ? print_drop : NULL};
    for (bool first = true;; first = false) {
        AUTO_FILTER struct tc_filter filter = FILTER_NONE;
        int found = hook_find(device, &filter, error);
        if (found <= 0)
            return first ? found : 1;
        struct reports *reports = reports_open(filter.reports, "packet", &journal, error);
        if (reports == NULL)
            return -1;
        poll(&(struct pollfd){.fd = filter.reports, .events = POLLIN}, 1, RECHECK_MS);
        reports_drain(reports);
        reports_close(reports);
        journal_flush(&journal);
    }
}

int command_status(int argc, char **argv)
{
    struct options options = {0};
    const char *name;
    int status = parse_plain(&usage, true, argc, argv, &options, &name);
    if (status != PROCEED)
        return status;

    struct error error;
    int found = -1;
    int device;
    if (name == NULL)
        found = options.follow ? fail(&error, "give the device to follow") : show_all(&error);
    else if ((device = device_find(name, &error)) > 0 && events_open(options.events, &error) == 0)
        found = options.follow ? follow(device, &error) : show(name, device, &error);
    if (found == 0)
        report("%s has no policy attached", name);
    return found < 0 ? refuse(&error) : finish_output(found ? 0 : EXIT_DENIED);
}
