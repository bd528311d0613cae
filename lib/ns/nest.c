#include "ns/nest.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "chain/duties.h"

/* The file is a series of paths, each after one of these and before a NUL. */
enum {
    /* The guard profile is in force there, with no exception. */
    RECORD_GUARDED = 'g',
    RECORD_WRITABLE = 'w',
    LARGEST_FILE = 1 << 20,
};

static bool is_guard_profiles(const struct rule *rule)
{
    return rule_is_built_in(rule) && str_equal(rule->source->name, "profile guard");
}

static bool keeps_guard_profile(const struct plan *plan)
{
    bool has_profile = false;
    vec_each (rule, &plan->rules) {
        has_profile |= is_guard_profiles(rule);
        if (!rule_is_built_in(rule) && (rule->key == KEY_UNHIDE || rule->key == KEY_UNPROTECT))
            return false;
    }
    return has_profile && plan->guards.protects_git != NULL;
}

static void add_record(struct text *contents, char kind, const char *path)
{
    text_add_n(contents, &kind, 1);
    text_add_n(contents, path, strlen(path) + 1);
}

void nest_describe(const struct plan *plan, struct text *contents)
{
    const char *scratch = plan->places.scratch;
    if (keeps_guard_profile(plan))
        add_record(contents, RECORD_GUARDED, plan->places.workspace);
    vec_each (entry, &plan->mounts) {
        if (mount_is_hosts(entry) && entry->writable &&
            !(scratch && path_below(entry->path, scratch)))
            add_record(contents, RECORD_WRITABLE, entry->path);
    }
}

bool nest_is_around(void)
{
    AUTO_TEXT struct text init = {0};
    struct error unreadable;
    return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER && access(NEST_FILE, F_OK) == 0 &&
           file_read(AT_FDCWD, "/proc/1/comm", 64, &init, &unreadable) == 0 &&
           str_equal(init.data, "nswrap\n");
}

/* Meets the guards that the outer view keeps. Gives the first of the others, or NULL. */
static const struct rule *meet_guards(const struct plan *plan, bool is_guarded)
{
    const struct rule *unkept = NULL;
    vec_each (rule, &plan->rules) {
        if (is_guarded && is_guard_profiles(rule))
            duty_meet_rule(rule);
        const bool is_guard = str_equal(key_specs[rule->key].restricts ?: "", "guard") &&
                              (rule->key != KEY_PROTECT_GIT || plan_number(plan, rule->key, false));
        if (is_guard && unkept == NULL && !duty_is_met(rule))
            unkept = rule;
    }
    return unkept;
}

static void describe_unkept(const struct rule *rule, struct error *error)
{
    error_set(error, "inside another sandbox, '%s' holds only if that one keeps the same rule",
              key_specs[rule->key].name);
    rule_locate(rule, error);
}

static void describe_writable(const struct strlist *paths, struct error *error)
{
    AUTO_TEXT struct text flags = {0};
    vec_each (path, paths) {
        text_add(&flags, " --rw ");
        text_add_shell(&flags, *path);
    }
    error_set(error,
              "inside another sandbox, nothing can stop chmod or touch where that one allows "
              "writing; `cordon%s` grants the same",
              flags.data);
}

int nest_adopt(struct plan *plan, struct error *error)
{
    AUTO_TEXT struct text contents = {0};
    if (file_read(AT_FDCWD, NEST_FILE, LARGEST_FILE, &contents, error) < 0)
        return -1;
    const char *workspace = plan->places.workspace;
    bool is_guarded = false;
    AUTO_STRLIST struct strlist writable = {0};
    for (size_t at = 0; at < contents.length; at += strlen(contents.data + at) + 1) {
        const char *path = contents.data + at + 1;
        if (contents.data[at] == RECORD_GUARDED)
            is_guarded = workspace != NULL && path_below(workspace, path);
        else if (grants_find(&plan->grants, path, ACCESS_WRITE) == NULL)
            strlist_add(&writable, path);
    }
    const struct rule *unkept = meet_guards(plan, is_guarded);
    if (unkept != NULL && !best_effort_allows(&plan->effort, "guard")) {
        const bool lacks_both =
            writable.count > 0 && !best_effort_allows(&plan->effort, "namespaces");
        describe_unkept(unkept, error);
        return lacks_both ? fail_advise(error,
                                        "nor can anything stop chmod or touch in %s; "
                                        "--best-effort=namespaces,guard goes on without both",
                                        writable.items[0])
                          : best_effort_excuse(&plan->effort, "guard", error);
    }
    if (writable.count == 0)
        return 0;
    describe_writable(&writable, error);
    return best_effort_excuse(&plan->effort, "namespaces", error);
}
