#include "net/journal.h"

#include "base/events.h"
#include "base/units.h"

enum {
    EVENTS_PER_SECOND = 1000
};

static char *advice_for(const struct decision *decision)
{
    if (decision->advice != NULL)
        return *decision->advice ? str_copy(decision->advice) : NULL;
    if (decision->claimed == NULL)
        return net_advice(&decision->target, decision->verdict.reason);
    const struct net_target claimed = {.name = decision->claimed, .port = decision->target.port};
    return net_advice(&claimed, REASON_NOT_LISTED);
}

static void add_optional(struct event *event, const char *key, const char *value)
{
    if (value != NULL)
        event_string(event, key, value);
}

static void write_event(const struct decision *decision)
{
    const struct net_target *target = &decision->target;
    const struct net_verdict *verdict = &decision->verdict;
    const char *denial = decision->audited ? "audit" : "deny";
    AUTO_FREE char *advice = decision->harmless ? NULL : advice_for(decision);

    struct event event = event_begin(decision->event);
    add_optional(&event, "name", target->name);
    if (target->has_address)
        event_string(&event, "address", ip_format(target->address).text);
    if (target->port != 0) {
        event_number(&event, "port", target->port);
        event_string(&event, "protocol", target->udp ? "udp" : "tcp");
    }
    event_string(&event, "verdict", net_reason_allows(verdict->reason) ? "allow" : denial);
    event_string(&event, "reason", net_reason_name(verdict->reason));
    const struct net_rule *rule = verdict->rule ? verdict->rule : verdict->denial;
    add_optional(&event, "rule", rule ? rule->text : NULL);
    add_optional(&event, "method", decision->method);
    add_optional(&event, "path", decision->path);
    add_optional(&event, "reference", decision->reference);
    add_optional(&event, "secret", decision->secret);
    if (decision->status != 0)
        event_number(&event, "status", decision->status);
    if (decision->is_opened)
        event_bool(&event, "opened", true);
    add_optional(&event, "claimed", decision->claimed);
    add_optional(&event, "advice", advice);
    add_optional(&event, "failure", decision->failure);
    if (decision->pid != 0)
        event_number(&event, "pid", decision->pid);
    event_number(&event, "sent", (int64_t)decision->sent);
    event_number(&event, "received", (int64_t)decision->received);
    event_end(&event);
}

static bool has_room(struct journal *journal)
{
    const uint64_t second = now_ms() / 1000;
    if (second != journal->second) {
        journal_flush(journal);
        journal->second = second;
        journal->written = 0;
    }
    if (journal->written == EVENTS_PER_SECOND) {
        journal->suppressed++;
        return false;
    }
    journal->written++;
    return true;
}

void journal_write(struct journal *journal, const struct decision *decision)
{
    bool allowed = net_reason_allows(decision->verdict.reason);
    bool went_out = (allowed || decision->audited) && decision->target.port != 0;
    if (events_fd() >= 0 && (went_out || has_room(journal)))
        write_event(decision);
    if (!allowed && !decision->harmless && journal->denied != NULL)
        journal->denied(journal->context, decision);
}

void journal_flush(struct journal *journal)
{
    if (journal->suppressed == 0)
        return;
    struct event event = event_begin("suppressed");
    event_number(&event, "count", (int64_t)journal->suppressed);
    event_end(&event);
    journal->suppressed = 0;
}

char *decision_describe(const struct decision *decision)
{
    AUTO_FREE char *target = net_target_format(&decision->target);
    AUTO_FREE char *advice = advice_for(decision);
    struct text line = {0};
    text_add(&line, decision->audited ? "would deny " : "denied ");
    if (decision->reference != NULL)
        text_addf(&line, "the push of %.200s to %s", decision->reference, target);
    else if (decision->method != NULL)
        text_addf(&line, "%.20s %s%.300s", decision->method, target, decision->path);
    else
        text_add(&line, target);
    text_addf(&line, ": %s", net_reason_text(decision->verdict.reason));
    if (decision->verdict.denial != NULL)
        text_addf(&line, " (`%s`)", decision->verdict.denial->text);
    if (decision->claimed != NULL)
        text_addf(&line, " (%s)", decision->claimed);
    if (advice != NULL)
        text_addf(&line, "; add `%s`", advice);
    AUTO_FREE char *raw = text_take(&line);
    text_add_printable(&line, raw);
    return text_take(&line);
}
