#include "vm/share.h"

#include <stdlib.h>

#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "channel/tree.h"
#include "policy/places.h"

void shares_free(struct shares *shares)
{
    strlist_free(&shares->read_only);
    grants_free(&shares->grants);
    guards_free(&shares->guards);
    strlist_free(&shares->own);
}

static bool grants_variable(const struct policy *policy, const char *variable)
{
    policy_each (rule, policy, KEY_RWX) {
        if (str_equal(rule->value, variable))
            return true;
    }
    return false;
}

static int find_workspace(struct shares *shares, struct policy *policy, struct error *error)
{
    shares->workspace = places_workspace(policy, error);
    if (shares->workspace == NULL)
        return -1;
    if (str_equal(shares->workspace, "/"))
        return fail(error, "a VM's workspace cannot be /, where its image is");
    /* A linked worktree is no repository without the directory that it points to. */
    if (!grants_variable(policy, "${CORDON_GIT_DIR}"))
        return 0;
    if (places_git(policy, error) < 0)
        return -1;
    const char *common = policy->places.git_common_dir;
    return common ? grants_add(&shares->grants, common, ACCESS_READ, error) : 0;
}

static bool is_copied(const struct rule *rule)
{
    if (rule_is_built_in(rule))
        return false;
    if (rule->key == KEY_RW || rule->key == KEY_RWX || rule->key == KEY_UNIX) {
        struct error warning;
        error_set(&warning, "a VM does not get %s: only its workspace can be written", rule->value);
        rule_locate(rule, &warning);
        report("warning: %s", warning.text);
    }
    return rule->key == KEY_RO || rule->key == KEY_ROX;
}

static int check_grant(void *context, const struct grant *grant, int fd, struct error *error)
{
    (void)context;
    (void)fd;
    if (str_equal(grant->path, "/") || !(S_ISDIR(grant->type) || S_ISREG(grant->type)))
        return fail(error, "cannot copy %s into a VM, only a file or a directory below /",
                    grant->path);
    return 0;
}

/* Resolves the policy as if it had only the rules that apply. */
static int find_grants(struct shares *shares, struct policy *policy, struct error *error)
{
    const __typeof__(policy->rules) all = policy->rules;
    policy->rules = (__typeof__(policy->rules)){0};
    vec_each (rule, &all) {
        if (is_copied(rule))
            vec_push(&policy->rules, *rule);
    }
    shares->grants.visitor = check_grant;
    int result = grants_resolve(&shares->grants, policy, error);
    vec_each (grant, &shares->grants.list)
        grant->rule = NULL;
    free(policy->rules.items);
    policy->rules = all;
    return result;
}

static bool is_hidden(const struct shares *shares, const char *path, bool is_directory)
{
    return guards_judge(&shares->guards, path, is_directory) == GUARD_HIDE;
}

static void list_read_only(struct shares *shares)
{
    const char *last = NULL;
    vec_each (grant, &shares->grants.list) {
        if ((last != NULL && path_below(grant->path, last)) ||
            (shares->workspace != NULL && path_below(grant->path, shares->workspace)) ||
            is_hidden(shares, grant->path, S_ISDIR(grant->type)))
            continue;
        last = grant->path;
        strlist_add(&shares->read_only, last);
    }
}

static void list_own(struct shares *shares, const struct vm_spec *spec)
{
    strlist_add_all(&shares->own,
                    (char *[]){spec->rootfs, spec->kernel.elf, spec->kernel.initrd, NULL});
    if (spec->snapshot == NULL)
        return;
    const struct snap_file *files = spec->snapshot->manifest.files;
    strlist_add(&shares->own, spec->snapshot->path);
    for (enum snap_part part = PART_KERNEL; part <= PART_INITRD; part++) {
        if (files[part].present && snapshot_knows(spec->snapshot, part, files[part].path))
            strlist_add(&shares->own, files[part].path);
    }
}

int shares_resolve(struct shares *shares, struct policy *policy, const struct vm_spec *spec,
                   bool wants_workspace, struct error *error)
{
    list_own(shares, spec);
    if ((wants_workspace || policy_last(policy, KEY_WORKSPACE) ||
         grants_variable(policy, "${CORDON_WORKSPACE}")) &&
        find_workspace(shares, policy, error) < 0)
        return -1;
    if (find_grants(shares, policy, error) < 0)
        return -1;
    if (shares->workspace == NULL && shares->grants.list.count == 0)
        return 0;
    if (guards_resolve(&shares->guards, policy, error) < 0)
        return -1;
    if (shares->workspace != NULL && is_hidden(shares, shares->workspace, true))
        return fail(error, "the workspace %s is hidden", shares->workspace);
    list_read_only(shares);
    return 0;
}

bool shares_hold(const struct shares *shares, const char *path)
{
    return grants_find(&shares->grants, path, ACCESS_READ) ||
           (shares->workspace != NULL && path_below(path, shares->workspace));
}

struct packing {
    const struct shares *shares;
    /* A directory that goes as a tree of its own, or NULL. */
    const char *apart;
};

static bool admit(void *context, const struct walk_entry *entry)
{
    const struct packing *packing = context;
    if (packing->apart != NULL && path_below(entry->path, packing->apart))
        return str_equal(entry->path, packing->apart);
    return !strlist_has(&packing->shares->own, entry->path) &&
           !is_hidden(packing->shares, entry->path, S_ISDIR(entry->status.st_mode));
}

int shares_pack(const struct shares *shares, const char *path, int fd, struct error *error)
{
    struct packing packing = {shares, path == shares->workspace ? NULL : shares->workspace};
    return tree_pack(path, admit, &packing, fd, error);
}
