#include "hold/order.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/events.h"
#include "base/path.h"
#include "chain/walls.h"
#include "changes/handover.h"
#include "channel/caller.h"
#include "channel/request.h"
#include "channel/terminal.h"

/* The keys that concern one command. Every other shapes the sandbox. */
static const struct {
    enum key key;
    const char *record;
} own_keys[] = {
    {KEY_TIMEOUT, "timeout"}, {KEY_KILL_AFTER, "kill-after"},
    {KEY_MODE, "mode"},       {KEY_TTY, "tty"},
    {KEY_PASS, NULL},         {KEY_SET, NULL},
    {KEY_KEEP, NULL},
};

static int add_keys(const struct plan *plan, struct text *order, struct error *error)
{
    const char *foreign =
        plan->effort.everything || plan->effort.features.count > 0 ? "best-effort" : NULL;
    plan_each_flag (argument, plan) {
        size_t i = 0;
        while (i < COUNT_OF(own_keys) && own_keys[i].key != argument->key)
            i++;
        if (i == COUNT_OF(own_keys))
            foreign = key_flag(argument->key, FOR_ALL);
        else if (own_keys[i].record != NULL)
            request_add_number(order, own_keys[i].record, plan_number(plan, argument->key, 0));
    }
    if (foreign != NULL)
        return fail(error,
                    "--%s cannot go with --join, as the holder's policy decides; give it to --hold",
                    foreign);
    plan_each (rule, plan, KEY_PASS)
        request_add(order, "pass", rule->value);
    return 0;
}

static int add_paths(const char *changes, struct text *order, struct error *error)
{
    AUTO_STRLIST struct strlist files = {0};
    events_unprotected(&files);
    vec_each (file, &files)
        request_add(order, "events", *file);
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (here == NULL)
        return fail_errno(error, "cannot find the working directory");
    request_add(order, "directory", here);
    if (changes == NULL)
        return 0;
    AUTO_FREE char *path = path_join(here, changes);
    request_add(order, "changes", path);
    return handover_check(changes, error);
}

int order_write(const struct plan *plan, char *const *command, const char *changes,
                struct text *order, struct error *error)
{
    if (add_keys(plan, order, error) < 0 || add_paths(changes, order, error) < 0)
        return -1;
    vec_each (glob, &plan->keeps)
        request_add(order, "keep", *glob);
    vec_each (variable, &plan->variables)
        request_add(order, "env", *variable);
    for (; *command != NULL; command++)
        request_add(order, "arg", *command);
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !terminal_in_background())
        request_add(order, "interactive", "");
    if (isatty(STDIN_FILENO))
        request_add(order, "keyboard", "");
    request_add_number(order, "size", terminal_size());
    request_add(order, "term", getenv("TERM") ? getenv("TERM") : "xterm");
    if (caller_input_is_unreadable())
        request_add(order, "unreadable", "");
    if (caller_outputs_meet())
        request_add(order, "merge", "");
    const mode_t mask = umask(0);
    umask(mask);
    request_add_number(order, "umask", mask);
    return order->length > REQUEST_LIMIT / 2 ? fail(error, "the command is too long") : 0;
}

#define each_record(value, order, key)                                      \
    for (struct cursor rest_ = cursor_over((order)->data, (order)->length); \
         rest_.left > 0 && ((value) = request_next(&rest_, key)) != NULL;)

/* A joiner may shorten a time that the policy sets. */
static int settle_time(const struct text *order, const char *name, const struct rule *rule,
                       uint64_t *time, struct error *error)
{
    if (rule != NULL)
        *time = rule->number;
    if (request_get(order, name) == NULL)
        return 0;
    *time = request_number(order, name);
    if (rule != NULL && *time > rule->number)
        return fail(error, "--%s cannot be longer than the holder's, which is %" PRIu64 "ms", name,
                    rule->number);
    return 0;
}

static int settle_changes(const struct text *order, const struct terms *terms,
                          struct accepted_order *accepted, struct error *error)
{
    const uint64_t mode = request_get(order, "mode") ? request_number(order, "mode") : terms->mode;
    accepted->changes = request_get(order, "changes");
    accepted->applies = mode == MODE_APPLY;
    if (terms->mode == MODE_DIRECT &&
        (mode != MODE_DIRECT || accepted->changes != NULL || request_get(order, "keep") != NULL))
        return fail(error, "the sandbox writes the workspace itself; hold it with --mode discard");
    if (terms->mode != MODE_DIRECT && mode == MODE_DIRECT)
        return fail(error, "the sandbox works on a copy; --mode apply writes that back");
    if (terms->mode == MODE_APPLY && mode == MODE_DISCARD)
        return fail(error, "the holder would apply the changes later; hold it with --mode discard");
    if (terms->workspace == NULL && (accepted->applies || accepted->changes != NULL))
        return fail(error, "the sandbox has no workspace; hold it with --workspace");
    return 0;
}

static bool passes(const struct plan *plan, const char *name)
{
    plan_each (rule, plan, KEY_PASS) {
        if (fnmatch(rule->value, name, 0) == 0)
            return true;
    }
    return false;
}

static bool can_rewrite(const struct terms *terms, const char *path)
{
    if (terms->guards != NULL) {
        vec_each (guard, &terms->guards->found) {
            if (guard->kind >= GUARD_PROTECT && path_below(path, guard->path))
                return false;
        }
    }
    return (terms->workspace != NULL && path_below(path, terms->workspace)) ||
           (terms->grants != NULL && grants_find(terms->grants, path, ACCESS_WRITE) != NULL);
}

static int check_reach(const struct text *order, const struct terms *terms, struct error *error)
{
    const char *value;
    each_record (value, order, "pass") {
        if (!passes(terms->plan, value))
            return fail(error, "the holder's policy does not pass %s; give --env to --hold", value);
    }
    each_record (value, order, "events") {
        if (can_rewrite(terms, value))
            return fail(error,
                        "the command could rewrite the events in %s; put them outside the writable "
                        "paths, or give --events to --hold",
                        value);
    }
    return 0;
}

/* A joiner has the value of a secret, where the sandbox must keep the placeholder. */
static bool names_secret(const struct plan *plan, const char *entry)
{
    AUTO_STRLIST struct strlist known = {0};
    note_get_list(NOTE_GATE_VARIABLES, &known);
    plan_each (rule, plan, KEY_SECRET)
        strlist_add(&known, rule->value + (*rule->value == '-'));
    const size_t length = strcspn(entry, "=");
    vec_each (each, &known) {
        if (strcspn(*each, "=@") == length && strncmp(*each, entry, length) == 0)
            return true;
    }
    return false;
}

static void describe(const struct text *order, const struct terms *terms, bool has_terminal,
                     struct text *request)
{
    static const char *const kept[] = {"arg", "env", "umask", "merge", "unreadable"};
    request_add(request, "action", "run");
    request_add(request, "joined", "");
    text_add_n(request, text_string(&terms->limits), terms->limits.length);
    const char *value = request_get(order, "term");
    if (has_terminal) {
        AUTO_FREE char *type = str_format("TERM=%s", value ? value : "");
        request_add(request, "env", type);
        request_add_number(request, "terminal", request_number(order, "size"));
    }
    for (size_t i = 0; terms->variables != NULL && i < terms->variables->count; i++)
        request_add(request, "env", terms->variables->items[i]);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        each_record (value, order, kept[i]) {
            if (!str_equal(kept[i], "env") || !names_secret(terms->plan, value))
                request_add(request, kept[i], value);
        }
    }
    if (terms->user != NULL)
        request_add(request, "user", terms->user);
    value = request_get(order, "directory");
    if (value == NULL || terms->workspace == NULL || !path_below(value, terms->workspace))
        value = terms->directory;
    if (value != NULL)
        request_add(request, "workdir", value);
}

int order_accept(const struct text *order, const struct terms *terms,
                 struct accepted_order *accepted, struct error *error)
{
    const struct plan *plan = terms->plan;
    *accepted = (struct accepted_order){.kill_after = DEFAULT_KILL_AFTER_MS};
    if (settle_time(order, "timeout", plan_last(plan, KEY_TIMEOUT), &accepted->timeout, error) <
            0 ||
        settle_time(order, "kill-after", plan_last(plan, KEY_KILL_AFTER), &accepted->kill_after,
                    error) < 0 ||
        settle_changes(order, terms, accepted, error) < 0 || check_reach(order, terms, error) < 0)
        return -1;
    /* Or the joiner's own grace could outlast the policy's limit. */
    if (plan_last(plan, KEY_TIMEOUT) && !plan_last(plan, KEY_KILL_AFTER) &&
        accepted->kill_after > DEFAULT_KILL_AFTER_MS)
        return fail(error, "--kill-after cannot be longer than the holder's, which is %dms",
                    DEFAULT_KILL_AFTER_MS);
    accepted->has_terminal = request_get(order, "tty") != NULL ||
                             plan_number(plan, KEY_TTY, request_get(order, "interactive") != NULL);
    describe(order, terms, accepted->has_terminal, &accepted->request);
    return accepted->request.length > REQUEST_LIMIT ? fail(error, "the command is too long") : 0;
}
