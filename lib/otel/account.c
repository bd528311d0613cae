#include "otel/account.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/child.h"

enum {
    MOST_LINKS = 64
};

/* Which events stay when there are too many. */
enum weight {
    WEIGHT_ALLOWED,
    WEIGHT_PLAIN,
    WEIGHT_VIOLATION,
    WEIGHT_END
};

static const struct {
    const char *tier;
    const char *links;
} tiers[] = {
    {"process", "nswrap,llwrap,scwrap"},
    {"wasi", "wasiwrap"},
    {"microvm", "fcboot,fcsnap"},
};

void account_free(struct account *account)
{
    strlist_free(&account->links);
    cleanup_free(&account->command);
}

/* NULL unless it is there and a string. */
static const char *string_of(json_object *object, const char *field)
{
    json_object *value = json_object_object_get(object, field);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

/* 0 if it is not there. */
static int64_t number_of(json_object *object, const char *field)
{
    return json_object_get_int64(json_object_object_get(object, field));
}

static bool is_set(json_object *object, const char *field)
{
    return json_object_get_boolean(json_object_object_get(object, field));
}

static bool field_is(json_object *object, const char *field, const char *wanted)
{
    const char *value = string_of(object, field);
    return value != NULL && str_equal(value, wanted);
}

static void take_link(struct account *account, json_object *note, const char *link)
{
    if (account->links.count < MOST_LINKS)
        strlist_add(&account->links, link);
    const char *command = string_of(note, "command");
    if (command != NULL && account->command == NULL)
        account->command = str_copy(command);
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        if (str_list_has(tiers[i].links, ',', link))
            account->tier = tiers[i].tier;
    }
}

/* To an outer link, an inner one's time limit or signal is an exit with that status. */
static void take_ending(struct account *account, enum outcome outcome, int status)
{
    if (outcome != OUTCOME_EXIT || status != account->status)
        account->outcome = outcome;
    account->status = status;
}

static void lift(struct span *span, const char *attribute, json_object *event, const char *field)
{
    attribute_share(span->attributes, attribute, json_object_object_get(event, field));
}

static void take_boot(struct span *span, json_object *event)
{
    const bool restored = is_set(event, "restored");
    lift(span, restored ? "cordon.vm.restore_ms" : "cordon.vm.boot_ms", event, "ms");
    lift(span, "cordon.vm.vmm", event, "vmm");
    lift(span, "cordon.vm.kvm", event, "kvm");
}

/* The larger of two links' accounts, since cgwrap without a cgroup misses a VMM. */
static void take_usage(struct span *span, json_object *event)
{
    if (number_of(event, "peak_memory") <= number_of(span->attributes, "cordon.peak_memory"))
        return;
    lift(span, "cordon.peak_memory", event, "peak_memory");
    lift(span, "cordon.peak_of", event, "peak_of");
    lift(span, "cordon.cpu_us", event, "cpu_us");
}

static void take_facts(struct account *account, struct span *span, json_object *event,
                       const char *name)
{
    if (str_equal(name, "boot"))
        take_boot(span, event);
    take_usage(span, event);
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        if (field_is(event, "tier", tiers[i].tier)) {
            account->tier = tiers[i].tier;
            account->joined = true;
        }
    }
    for (enum outcome outcome = OUTCOME_EXIT; outcome <= OUTCOME_FAILURE; outcome++) {
        if (str_equal(name, "end") && field_is(event, "reason", outcome_name(outcome)))
            take_ending(account, outcome,
                        json_object_get_int(json_object_object_get(event, "status")));
    }
}

static enum weight weight_of(json_object *event, const char *name)
{
    if (is_set(event, "harmless"))
        return WEIGHT_ALLOWED;
    if (string_of(event, "verdict") != NULL)
        return field_is(event, "verdict", "allow") ? WEIGHT_ALLOWED : WEIGHT_VIOLATION;
    return str_equal(name, "end") ? WEIGHT_END : WEIGHT_PLAIN;
}

/* 0 unless it is as events have it, in UTC with microseconds. */
static uint64_t time_of(json_object *event)
{
    const char *time = string_of(event, "time");
    struct tm parts = {0};
    const char *rest = time ? strptime(time, "%Y-%m-%dT%H:%M:%S.", &parts) : NULL;
    if (rest == NULL)
        return 0;
    return (uint64_t)timegm(&parts) * 1000000000 + strtoull(rest, NULL, 10) * 1000;
}

static void take_event(struct account *account, struct span *span, json_object *event,
                       const char *name)
{
    const uint64_t time_ns = time_of(event);
    const struct span_event made = {
        .name = str_format("cordon.%s", name),
        .time_ns = time_ns > span->start_ns ? time_ns : span->start_ns,
        .attributes = attributes_make(),
        .weight = weight_of(event, name),
    };
    json_object_iter field;
    json_object_object_foreachC(event, field)
    {
        AUTO_FREE char *key = str_format("cordon.%s", field.key);
        if (!str_list_has("v,time,event", ',', field.key))
            attribute_share(made.attributes, key, field.val);
    }
    span_add_event(span, made);
    account->violations += made.weight == WEIGHT_VIOLATION;
    take_facts(account, span, event, name);
}

void account_take(struct account *account, struct span *span, const char *line)
{
    if (*line == '\0')
        return;
    json_object *object = json_tokener_parse(line);
    const char *name = string_of(object, "event");
    const char *link = string_of(object, "link");
    if (name != NULL)
        take_event(account, span, object, name);
    else if (link != NULL)
        take_link(account, object, link);
    else
        span->dropped_events++;
    json_object_put(object);
}

static int64_t microseconds(struct timeval time)
{
    return time.tv_sec * 1000000 + time.tv_usec;
}

void account_close(struct account *account, struct span *span, int wait_status,
                   const struct rusage *usage)
{
    take_ending(account, outcome_of(wait_status), exit_status_of(wait_status));
    json_object *attributes = span->attributes;
    const char *tier = account->tier ? account->tier : "none";
    attribute_string(attributes, "cordon.tier", tier);
    attribute_string(attributes, "gen_ai.agent.execution.sandbox", tier);
    attribute_list(attributes, "cordon.chain", &account->links);
    attribute_string(attributes, "cordon.reason", outcome_name(account->outcome));
    attribute_number(attributes, "cordon.violations", account->violations);
    /* A VMM, or a command in a held sandbox, is not among the processes that were waited for. */
    if (number_of(attributes, "cordon.peak_memory") > 0 || str_equal(tier, "microvm") ||
        account->joined)
        return;
    attribute_number(attributes, "cordon.cpu_us",
                     microseconds(usage->ru_utime) + microseconds(usage->ru_stime));
    attribute_number(attributes, "cordon.peak_memory", usage->ru_maxrss * 1024);
    attribute_string(attributes, "cordon.peak_of", "process");
}
