#include "tc/programs.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* PROC_USER_INIT_INO, which is the same on every kernel. */
#define FIRST_USER_NAMESPACE 0xeffffffdU

struct reports {
    struct ring_buffer *ring;
    const char *event;
    struct journal *journal;
};

bool programs_may_load(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    struct stat users;
    if (syscall(SYS_capget, &header, held) < 0 || stat("/proc/self/ns/user", &users) < 0 ||
        users.st_ino != FIRST_USER_NAMESPACE)
        return false;
#define HOLDS(capability) (held[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability))
    return HOLDS(CAP_SYS_ADMIN) || (HOLDS(CAP_BPF) && HOLDS(CAP_PERFMON) && HOLDS(CAP_NET_ADMIN));
}

uint32_t search_step(size_t count)
{
    uint32_t step = 1;
    while (step < count)
        step *= 2;
    return step / 2;
}

/* Why the verifier last refused a program: the line of its log before the statistics. */
static _Thread_local char objection[256];

__attribute__((format(printf, 2, 0))) static int
note_objection(enum libbpf_print_level level, const char *format, va_list arguments)
{
    char *log;
    if (level != LIBBPF_WARN || vasprintf(&log, format, arguments) < 0)
        return 0;
    char *end = strstr(log, "\nprocessed ");
    if (end != NULL) {
        *end = '\0';
        snprintf(objection, sizeof(objection), "%s",
                 strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log);
    }
    free(log);
    return 0;
}

void programs_prepare(void)
{
    libbpf_set_print(note_objection);
}

int array_fill(int map, const void *values, size_t count)
{
    AUTO_FREE uint32_t *keys = mem_alloc((count + 1) * sizeof(*keys));
    for (uint32_t i = 0; i < count; i++)
        keys[i] = i;
    return count ? bpf_map_update_batch(map, keys, values, &(uint32_t){(uint32_t)count}, NULL) : 0;
}

int program_load(struct bpf_object *object, const struct net_table *table, const char *what,
                 struct error *error)
{
    const struct {
        struct bpf_map *map;
        const void *values;
        size_t count;
    } arrays[] = {
        {bpf_object__find_map_by_name(object, "segments"), table->segments.items,
         table->segments.count},
        {bpf_object__find_map_by_name(object, "buckets"), table->buckets.items,
         table->buckets.count},
        {bpf_object__find_map_by_name(object, "prefixes"), table->prefixes.items,
         table->prefixes.count},
        {bpf_object__find_map_by_name(object, "spans"), table->spans.items, table->spans.count},
    };
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        if (bpf_map__set_max_entries(arrays[i].map,
                                     arrays[i].count ? (uint32_t)arrays[i].count : 1))
            return fail_errno(error, "cannot size %s", what);
    }
    if (bpf_object__load(object) < 0) {
        error_set_errno(error, "cannot load %s", what);
        if (*objection != '\0')
            error_advise(error, "the verifier says: %s", objection);
        else if (!programs_may_load())
            error_advise(error, "it takes root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN");
        return -1;
    }
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        int map = bpf_map__fd(arrays[i].map);
        if (array_fill(map, arrays[i].values, arrays[i].count) < 0 || bpf_map_freeze(map) < 0)
            return fail_errno(error, "cannot give %s its rules", what);
    }
    return 0;
}

static int take_report(void *context, void *data, size_t size)
{
    const struct reports *reports = context;
    const struct report *report = data;
    if (size < sizeof(*report) || report->reason >= REASON_COUNT)
        return 0;
    const ip_address address = ip_from_wide(report->destination);
    struct decision decision = {
        .event = reports->event,
        .target = {.address = address,
                   .has_address = address != 0,
                   .port = (uint16_t)report->service,
                   .udp = report->service & SERVICE_UDP},
        .verdict.reason = (enum net_reason)report->reason,
        .sent = report->bytes,
        .pid = report->pid,
    };
    /* A program without a table does not know the class of an address. */
    if (report->reason == REASON_NOT_LISTED)
        decision.verdict = net_decide(&(struct net_rules){0}, &decision.target);
    reports->journal->suppressed += report->suppressed;
    journal_write(reports->journal, &decision);
    return 0;
}

struct reports *reports_open(int map, const char *event, struct journal *journal,
                             struct error *error)
{
    struct reports *reports = mem_alloc(sizeof(*reports));
    *reports = (struct reports){ring_buffer__new(map, take_report, reports, NULL), event, journal};
    if (reports->ring != NULL)
        return reports;
    error_set_errno(error, "cannot read the kernel's reports");
    free(reports);
    return NULL;
}

void reports_drain(struct reports *reports)
{
    if (reports != NULL)
        ring_buffer__consume(reports->ring);
}

void reports_close(struct reports *reports)
{
    if (reports != NULL)
        ring_buffer__free(reports->ring);
    free(reports);
}
