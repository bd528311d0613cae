#include "trace/explain.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/path.h"
#include "chain/walls.h"
#include "trace/hosts.h"
#include "trace/syscalls.h"

static void add_row(struct text *out, const char *row)
{
    text_add_printable(out, row);
    text_add(out, "\n");
}

static void add_cures(const struct ruling *ruling, struct text *line)
{
    for (size_t i = 0; i < COUNT_OF(ruling->cure) && ruling->cure[i].value != NULL; i++) {
        AUTO_FREE char *cure = line_format(&ruling->cure[i]);
        text_addf(line, "%s `%s`", i ? " and" : "; add", cure);
    }
    if (ruling->cure[0].value != NULL)
        text_addf(line, " to [%s]", key_specs[ruling->cure[0].key].section);
    else if (ruling->rule != NULL && !ruling_allows(ruling))
        text_add(line, "; only dropping that lifts it");
    if (ruling->caution != NULL)
        text_addf(line, " (%s)", ruling->caution);
}

/* Takes the ruling. `opposite`, if it has a value, is the line that would deny what is allowed. */
static bool add_verdict(struct text *out, const char *kind, const char *subject, const char *action,
                        struct ruling given, const struct line *opposite)
{
    AUTO_RULING struct ruling ruling = given;
    const bool denied = str_equal(ruling.verdict, "deny");
    AUTO_TEXT struct text line = {0};
    text_addf(&line, "  %-8s %-8s ", action,
              denied                   ? "denied"
              : ruling_allows(&ruling) ? "allowed"
                                       : "reported");
    ruling_describe(&ruling, &line);
    add_cures(&ruling, &line);
    if (ruling_allows(&ruling) && opposite != NULL && opposite->value != NULL) {
        AUTO_FREE char *text = line_format(opposite);
        text_addf(&line, "; `%s` would deny it", text);
    }
    add_row(out, line.data);

    struct event event = event_begin("explain");
    event_string(&event, kind, subject);
    event_string(&event, "action", action);
    ruling_add_to_event(&ruling, &event);
    event_end(&event);
    return !denied;
}

static bool suits(enum action action, mode_t mode)
{
    if (mode == 0)
        return action == ACTION_CREATE;
    switch (action) {
    case ACTION_READ:
    case ACTION_WRITE:
        return !S_ISSOCK(mode);
    case ACTION_EXECUTE:
        return S_ISREG(mode);
    case ACTION_CONNECT:
        return S_ISSOCK(mode);
    default:
        return false;
    }
}

static bool explain_action(const struct explainer *explainer, const char *path, enum action action,
                           struct text *out)
{
    AUTO_PLACE struct place place = {0};
    place_foresee(&place, &explainer->sandbox.plan->mounts, path, action != ACTION_REMOVE);
    AUTO_FREE char *real = str_copy(place.path);
    enum action judged = action;
    /*
     * To write a directory is to make something in it, and to write what is missing is to make it.
     */
    if (action == ACTION_WRITE && S_ISDIR(place.status.st_mode)) {
        AUTO_FREE char *inner = path_join(path, "\1");
        place_free(&place);
        place_foresee(&place, &explainer->sandbox.plan->mounts, inner, true);
    }
    if (action == ACTION_WRITE && !place_exists(&place))
        judged = ACTION_CREATE;
    struct ruling ruling =
        judged == ACTION_CREATE || place_exists(&place)
            ? sandbox_judge(&explainer->sandbox, &place, judged)
            : ruling_deny("missing", "there is no such file, inside or outside", NULL);
    const bool guardable =
        explainer->sandbox.has_view && str_equal(ruling.reason, "rule") &&
        (action != ACTION_WRITE || judged != action || S_ISREG(place.status.st_mode)) &&
        !path_below(real, "/proc");
    AUTO_FREE char *glob = guardable ? line_path(real, true) : NULL;
    AUTO_FREE char *value = glob && action == ACTION_CREATE ? str_format("-%s", glob) : NULL;
    const struct line opposite = {action_writes(action) ? KEY_PROTECT : KEY_HIDE,
                                  value ? value : glob};
    return add_verdict(out, "path", real, action_names[action], ruling, &opposite);
}

static int explain_path(const struct explainer *explainer, const char *subject, struct text *out,
                        struct error *error)
{
    AUTO_FREE char *home = str_after(subject, "~/") || str_equal(subject, "~") ? dirs_home() : NULL;
    AUTO_FREE char *path =
        home ? str_format("%s%s", home, subject + 1) : path_absolute(subject, error);
    if (path == NULL)
        return -1;
    AUTO_PLACE struct place place = {0};
    place_foresee(&place, &explainer->sandbox.plan->mounts, path, true);
    if (place.obstacle != 0 && place.obstacle != ENOENT)
        return fail(error, "cannot look at %s: %s", subject, strerror(place.obstacle));
    const bool indirect = place.detours.count > 0;
    AUTO_FREE char *heading =
        str_format("%s%s%s%s", indirect ? subject : "", indirect ? " -> " : "", place.path,
                   place_exists(&place) ? "" : " (does not exist)");
    add_row(out, heading);
    if (explainer->action != ACTION_COUNT)
        return explain_action(explainer, path, explainer->action, out);

    int first = -1;
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        if (!suits(action, place.status.st_mode))
            continue;
        const bool allowed = explain_action(explainer, path, action, out);
        first = first < 0 ? allowed : first;
    }
    return first;
}

static int explain_host(const struct explainer *explainer, const char *subject, struct text *out,
                        struct error *error)
{
    struct host_rule host;
    if (host_rule_parse(subject, &host, error) < 0)
        return -1;
    if (host.kind == HOST_WILDCARD || host.first_port != host.last_port ||
        (host.kind == HOST_PREFIX && host.prefix.bits != 128))
        return fail(error, "give one name or one address, and one port, not %s", subject);
    if (note_has(NOTE_GATE))
        return fail(error, "the egressctl in front judges %s; ask egressctl check", subject);
    const bool named = host.kind == HOST_NAME;
    const struct net_target target = {.address = host.prefix.first,
                                      .name = named ? host.name : NULL,
                                      .has_address = !named,
                                      .udp = host.udp,
                                      .port = host.first_port};
    struct ruling ruling = ruling_deny("no-network", "a component has no network", NULL);
    if (explainer->tier != TIER_WASI && hosts_judge(explainer->plan, &target, &host,
                                                    explainer->tier == TIER_VM, &ruling, error) < 0)
        return -1;
    AUTO_FREE char *name = net_target_format(&target);
    const bool is_request = host_rule_is_narrow(&host);
    AUTO_FREE char *whole = str_format("%s%s", name, host.path);
    add_row(out, whole);
    return add_verdict(out, "host", whole,
                       host.methods ? method_name(host.methods)
                       : is_request ? "GET"
                                    : "connect",
                       ruling, NULL);
}

static bool explain_call(const struct explainer *explainer, const char *name, struct text *out)
{
    const struct filter *filter = &explainer->filter;
    const int number = call_number(filter->arch, name);
    struct ruling ruling = ruling_deny("missing", "this architecture has no such call", NULL);
    if (number >= 0 && syscalls_depends_on_arguments(filter, number) &&
        filter->actions[number] == SECCOMP_RET_ALLOW) {
        ruling =
            ruling_allow("arguments", "with the arguments of ordinary work; see scwrap(1)", NULL);
    } else if (number >= 0) {
        ruling = syscalls_judge(explainer->plan, filter,
                                &(struct seccomp_data){.nr = number, .arch = filter->arch});
        ruling.harmless = false;
    }
    add_row(out, name);
    return add_verdict(out, "syscall", name, "call", ruling,
                       &(struct line){KEY_SYSCALL_DENY, (char *)name});
}

static bool explain_group(const struct explainer *explainer, const struct call *call,
                          struct text *out)
{
    bool all = true;
    while (call_is_member(++call)) {
        if (call->number >= 0)
            all &= explain_call(explainer, call->name, out);
    }
    return all;
}

static bool looks_like_host(const char *subject)
{
    const char *slash = strchr(subject, '/');
    const char *colon = strchr(subject, ':');
    AUTO_FREE char *first = str_copy_n(subject, strcspn(subject, " "));
    const size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    return strstr(subject, "://") != NULL || (strchr(subject, ' ') && method_bit(first)) ||
           (colon != NULL && *subject != '.' && *subject != '~' &&
            (slash == NULL || (digits > 0 && slash == colon + 1 + digits) ||
             (slash > subject && str_list_has("/tcp,/udp", ',', slash))));
}

int explain(const struct explainer *explainer, const char *subject, struct text *out,
            struct error *error)
{
    const bool is_host = looks_like_host(subject);
    const struct call *group = *subject == '@' ? call_find(subject) : NULL;
    const bool is_call = group != NULL || call_number(0, subject) != CALL_UNKNOWN;
    struct stat status;
    const bool is_path = !is_host && !is_call &&
                         (strchr(subject, '/') != NULL || *subject == '.' ||
                          str_equal(subject, "~") || lstat(subject, &status) == 0);
    if (!is_path && !is_host && !is_call) {
        if (strchr(subject, '.') == NULL)
            call_explain_unknown(subject, error);
        else
            error_set(error, "'%s' is no file here", subject);
        return fail_advise(error, "write a path as ./%s and a host as %s:443", subject, subject);
    }
    if (!is_path && explainer->action != ACTION_COUNT)
        return fail(error, "--access is for paths, and %s is none", subject);
    if (is_host)
        return explain_host(explainer, subject, out, error);
    if (explainer->tier != TIER_PROCESS)
        return fail(error, "cannot explain %s: %s; --summary says what it is given", subject,
                    explainer->tier == TIER_VM
                        ? "a VM has its own files and its own kernel"
                        : "a component has its own view, and no system calls");
    if (is_path)
        return explain_path(explainer, subject, out, error);
    return group ? explain_group(explainer, group, out) : explain_call(explainer, subject, out);
}
