#include "trace/lesson.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "policy/syntax.h"
#include "trace/lore.h"
#include "trace/syscalls.h"
#include "trace/tracer.h"

enum {
    MOST_LINES = 1000
};

/* The keys whose rules the run replaces. Any other rule of the user's is carried over. */
static const bool learnt[KEY_COUNT] = {
    [KEY_INCLUDE] = true,       [KEY_RO] = true,
    [KEY_ROX] = true,           [KEY_RW] = true,
    [KEY_RWX] = true,           [KEY_UNIX] = true,
    [KEY_ALLOW] = true,         [KEY_ALLOW_PRIVATE] = true,
    [KEY_AUDIT] = true,         [KEY_HOST_PORT] = true,
    [KEY_SYSCALL_ALLOW] = true,
};

struct lookup {
    char *host;
    char *line;
};

static int discard_rule(void *context, struct rule *rule, struct error *error)
{
    (void)context, (void)error;
    free(rule->value);
    free(rule->with_comment);
    return 0;
}

static int check_replaceable(const struct lesson *lesson, const char *path, struct error *error)
{
    struct stat status;
    if (fstatat(lesson->directory, lesson->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && *lesson->name ? 0 : fail(error, "'%s' names no file", path);
    AUTO_TEXT struct text old = {0};
    unsigned line;
    if (!S_ISREG(status.st_mode) ||
        file_read(lesson->directory, lesson->name, POLICY_MAX_BYTES, &old, error) < 0 ||
        syntax_parse(text_string(&old), old.length, discard_rule, NULL, &line, error) < 0)
        return fail(error, "will not replace %s, which is no policy file", path);
    return 0;
}

int lesson_open(struct lesson *lesson, const char *path, struct error *error)
{
    *lesson = (struct lesson){.directory = -1, .name = path_base(path), .stream = -1};
    if (str_after(path, "/dev/") && !str_after(path, "/dev/shm/")) {
        lesson->stream = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
        return lesson->stream < 0 ? fail_errno(error, "cannot write to %s", path) : 0;
    }
    AUTO_FREE char *directory = str_format("%.*s.", (int)(lesson->name - path), path);
    lesson->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (lesson->directory < 0 || faccessat(lesson->directory, ".", W_OK, AT_EACCESS) < 0)
        return fail_errno(error, "cannot write to %s", path);
    return check_replaceable(lesson, path, error);
}

int lesson_begin(struct lesson *lesson, const struct sandbox *given, const struct filter *filter,
                 struct traced_reply *reply, struct error *error)
{
    struct policy *policy = &lesson->policy;
    if (policy_add_flag(policy, KEY_INCLUDE, "default", error) < 0)
        return -1;
    /* The rules that will be carried over and bear on paths. They stay the given policy's. */
    vec_each (rule, &given->policy->rules) {
        const bool bears = str_list_has("workspace,files", ',', key_specs[rule->key].section);
        if (!bears || learnt[rule->key] || rule_is_built_in(rule))
            continue;
        struct rule copy = *rule;
        copy.value = str_copy(rule->value);
        copy.with_comment = NULL;
        vec_push(&policy->rules, copy);
    }
    if (sandbox_load(&lesson->baseline, policy, given->has_view, error) < 0 ||
        syscalls_filter(policy, given->has_view, false, &lesson->filter, error) < 0)
        return fail_prefix(error, "cannot compare with the default policy");
    lesson->needs = (struct needs){given, &lesson->baseline};
    for (int call = 0; call < CALL_LIMIT; call++) {
        const bool allowed = filter->actions[call] == SECCOMP_RET_ALLOW;
        reply->watched[call] |= allowed && (lesson->filter.actions[call] != SECCOMP_RET_ALLOW ||
                                            syscalls_depends_on_arguments(&lesson->filter, call) >
                                                syscalls_depends_on_arguments(filter, call));
    }
    return 0;
}

static void add_once(struct strlist *list, const char *string)
{
    if (list->count < MOST_LINES && !strlist_has(list, string))
        strlist_add(list, string);
}

void lesson_note_call(struct lesson *lesson, pid_t thread, const struct seccomp_data *call)
{
    if (filter_decide(&lesson->filter, call) == SECCOMP_RET_ALLOW)
        return;
    struct seccomp_data same = *call;
    /* Without clone3 the C library falls back on clone, with the same flags. */
    if (call->nr == call_number(call->arch, "clone3")) {
        same.nr = call_number(call->arch, "clone");
        tracee_read(thread, call->args[0], &same.args[0], sizeof(same.args[0]));
    }
    AUTO_RULING struct ruling ruling = syscalls_judge(&lesson->policy, &lesson->filter, &same);
    if (ruling.cure[0].value == NULL || ruling.cure[0].key != KEY_SYSCALL_ALLOW || ruling.harmless)
        return;
    AUTO_FREE char *line = line_format(&ruling.cure[0]);
    add_once(&lesson->calls, line);
    if (str_equal(ruling.cure[0].value, "io_uring_enter"))
        add_once(&lesson->calls, "allow = io_uring_setup");
}

void lesson_note_host(struct lesson *lesson, const struct gate_event *event)
{
    const struct line *cure = &event->ruling.cure[0];
    if (str_equal(event->ruling.verdict, "deny") || cure->value == NULL)
        return;
    AUTO_FREE char *line = line_format(cure);
    if (!event->is_lookup) {
        add_once(&lesson->hosts, line);
        add_once(&lesson->reached, event->host);
    } else if (lesson->lookups.records.count < MOST_LINES &&
               table_find(&lesson->lookups, event->host) == NULL) {
        struct lookup *lookup = table_add(&lesson->lookups, event->host, sizeof(*lookup));
        lookup->line = str_copy(line);
    }
}

static void add_comment(struct text *out, const char *what, const char *name)
{
    text_addf(out, "# %s: ", what);
    text_add_printable(out, name);
    text_add(out, "\n");
}

static void add_line(struct text *out, const char *prefix, enum key key, const char *value,
                     const char *remark)
{
    text_addf(out, "%s%s = %s%s%s\n", prefix, key_specs[key].name, value, remark ? "  # " : "",
              remark ? remark : "");
}

static void add_need(const struct need *need, struct text *grants, struct text *remarks)
{
    static const enum key keys[2][2] = {{KEY_RO, KEY_ROX}, {KEY_RW, KEY_RWX}};
    AUTO_FREE char *value = line_path(need->name, need->guard == GUARD_HIDE);
    const char *caution = lore_caution_for(need->path, need->access & ACCESS_WRITE);
    if (value == NULL) {
        add_comment(remarks, "used, but no line can name it", need->name);
    } else if (need->guard == GUARD_HIDE) {
        add_line(grants, "", KEY_UNHIDE, value, "secret");
    } else if (need->guard == GUARD_PROTECT) {
        add_comment(remarks, "changed, but the default policy protects it", need->name);
    } else if (need->access == 0) {
        add_line(remarks, "# ", KEY_RO, value,
                 need->listed ? "listed; it now shows only what is granted"
                              : "found, but not opened");
    } else {
        if ((need->access & ACCESS_READ) != 0)
            add_line(grants, "",
                     keys[(need->access & ACCESS_WRITE) != 0][(need->access & ACCESS_EXECUTE) != 0],
                     value, need->widened ? "more than was used, to keep this short" : caution);
        if ((need->access & ACCESS_CONNECT) != 0)
            add_line(grants, "", KEY_UNIX, value, caution);
    }
}

static int by_name(const void *a, const void *b)
{
    return path_compare((*(struct need *const *)a)->name, (*(struct need *const *)b)->name);
}

static void add_needs(struct needs *needs, struct text *out)
{
    needs_tidy(needs);
    if (needs->table.records.count > 0)
        qsort(needs->table.records.items, needs->table.records.count, sizeof(void *), by_name);
    AUTO_TEXT struct text remarks = {0};
    vec_each (record, &needs->table.records) {
        const struct need *need = *record;
        if (!need->covered)
            add_need(need, out, &remarks);
    }
    text_add(out, text_string(&remarks));
}

/* The value of --env NAME=VALUE never came here, so that becomes a `pass`. */
static void carry_over(const struct policy *policy, const char *section, struct text *out)
{
    vec_each (rule, &policy->rules) {
        if (!str_equal(key_specs[rule->key].section, section) || learnt[rule->key] ||
            rule_is_built_in(rule) ||
            (rule->key == KEY_ON_VIOLATION && rule->number == VIOLATION_LOG))
            continue;
        const struct line line = line_of_rule(rule);
        AUTO_FREE char *value = line.value;
        const bool had_value = rule->key == KEY_PASS && policy_forwarded_value(rule->value);
        if (value != NULL)
            add_line(out, "", rule->key, value,
                     had_value ? "export it, or give --env again" : NULL);
        else
            add_comment(out, "no line can hold a rule that was given", key_specs[rule->key].name);
    }
}

static void add_sorted(struct strlist *lines, struct text *out)
{
    strlist_sort(lines);
    vec_each (line, lines)
        text_addf(out, "%s\n", *line);
}

static void add_section(struct lesson *lesson, const char *section, struct text *out)
{
    AUTO_TEXT struct text body = {0};
    if (str_equal(section, "files"))
        add_needs(&lesson->needs, &body);
    if (str_equal(section, "network"))
        add_sorted(&lesson->hosts, &body);
    if (str_equal(section, "syscalls"))
        add_sorted(&lesson->calls, &body);
    carry_over(lesson->needs.given->policy, section, &body);
    if (body.length > 0)
        text_addf(out, "\n[%s]\n%s", section, body.data);
}

int lesson_write(struct lesson *lesson, struct error *error)
{
    vec_each (record, &lesson->lookups.records) {
        const struct lookup *lookup = *record;
        if (!strlist_has(&lesson->reached, lookup->host))
            add_once(&lesson->hosts, lookup->line);
    }
    AUTO_TEXT struct text file = {0};
    text_add(&file,
             "# What one run used, as cordon --learn saw it. Read it before you rely on it.\n"
             "\n[policy]\ninclude = default\n");
    AUTO_STRLIST struct strlist sections = {0};
    for (int key = 0; key < KEY_COUNT; key++) {
        if (key != KEY_INCLUDE && !strlist_has(&sections, key_specs[key].section))
            strlist_add(&sections, key_specs[key].section);
    }
    vec_each (section, &sections)
        add_section(lesson, *section, &file);
    if (lesson->stream < 0)
        return file_replace(lesson->directory, lesson->name, file.data, file.length, error);
    return write_all(lesson->stream, file.data, file.length) < 0
               ? fail_errno(error, "cannot write the policy")
               : 0;
}

static void release(void *record)
{
    free(((struct lookup *)record)->line);
}

void lesson_free(struct lesson *lesson)
{
    needs_free(&lesson->needs);
    sandbox_free(&lesson->baseline);
    policy_free(&lesson->policy);
    strlist_free(&lesson->calls);
    strlist_free(&lesson->hosts);
    strlist_free(&lesson->reached);
    table_free(&lesson->lookups, release);
    cleanup_close(&lesson->directory);
    cleanup_close(&lesson->stream);
}
