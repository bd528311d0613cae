#include "workspace/guarding.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "chain/walls.h"
#include "guard/survey.h"
#include "plan/secret.h"
#include "workspace/paths.h"
#include "workspace/places.h"

static enum guard_kind kind_of(const struct rule *rule)
{
    if (rule->key == KEY_HIDE || rule->key == KEY_HIDE_UNTRACKED)
        return GUARD_HIDE;
    const bool protects =
        rule->key == KEY_PROTECT || (rule->key == KEY_PROTECT_GIT && rule->number);
    return protects ? GUARD_PROTECT : GUARD_NONE;
}

static enum guard_kind lifted_by(const struct rule *rule)
{
    if (rule->key == KEY_UNHIDE)
        return GUARD_HIDE;
    return rule->key == KEY_UNPROTECT ? GUARD_PROTECT : GUARD_NONE;
}

/* A tree inside another needs a survey of its own only if the other's might not get there. */
static void add_tree(struct plan *plan, const char *root)
{
    vec_each (tree, &plan->guards.trees) {
        const char *below = path_below(root, *tree);
        const bool is_project = plan->places.project && str_equal(*tree, plan->places.project);
        if (below &&
            (*below == '\0' || (is_project && !survey_is_dependency(below, strlen(below)))))
            return;
    }
    strlist_add(&plan->guards.trees, root);
}

static int add_rule(struct plan *plan, const struct rule *rule, struct error *error)
{
    const int found = paths_resolve(plan, rule, error);
    if (found <= 0)
        return found;
    const bool untracked = rule->key == KEY_HIDE_UNTRACKED;
    struct guard_pattern pattern = {
        /* The built-in ones start with real names, and start-up should not pay to check. */
        .glob = rule_is_built_in(rule) ? str_copy(rule->path) : glob_make_real(rule->path),
        .kind = kind_of(rule),
        .files_only = untracked,
        .untracked_only = untracked,
        .rule = rule,
        .lifts = lifted_by(rule),
    };
    /* The built-in rules apply to every run, so a survey stands in for the walk that "**" means. */
    const char *any_depth = strstr(pattern.glob, "/**/");
    if (rule_is_built_in(rule) && any_depth != NULL && pattern.kind != GUARD_NONE) {
        pattern.surveyed = any_depth + strlen("/**/");
        AUTO_FREE char *root = glob_directory(pattern.glob);
        add_tree(plan, root);
    }
    vec_push(&plan->guards.patterns, pattern);
    return 0;
}

static int add_writable_trees(struct plan *plan, struct error *error)
{
    vec_each (rule, &plan->rules) {
        if ((rule->key != KEY_RW && rule->key != KEY_RWX) || rule_is_built_in(rule))
            continue;
        const int found = paths_resolve(plan, rule, error);
        if (found < 0)
            return -1;
        AUTO_FREE char *real = found ? realpath(rule->path, NULL) : NULL;
        struct stat status;
        if (real != NULL && stat(real, &status) == 0 && S_ISDIR(status.st_mode))
            add_tree(plan, real);
    }
    return 0;
}

static int add_git(struct plan *plan, struct error *error)
{
    struct guard_rules *guards = &plan->guards;
    if (places_git(plan, error) < 0)
        return -1;
    guards->protects_git = plan_last(plan, KEY_PROTECT_GIT);
    add_tree(plan, plan->places.project);
    add_tree(plan, plan->places.workspace);
    if (add_writable_trees(plan, error) < 0)
        return -1;
    vec_each (tree, &guards->trees) {
        struct text glob = {0};
        glob_add_literal(&glob, str_equal(*tree, "/") ? "" : *tree);
        text_add(&glob, "/**/.git");
        vec_push(&guards->patterns, (struct guard_pattern){.glob = glob.data,
                                                           .kind = GUARD_PROTECT,
                                                           .files_only = true,
                                                           .implied_by = guards->protects_git,
                                                           .role = ROLE_POINTER,
                                                           .surveyed = path_base(glob.data)});
    }
    return 0;
}

/* Other sandboxes run what is there. It is made first, or a command could make it for them. */
static int hide_images(struct plan *plan, struct error *error)
{
    AUTO_STRLIST struct strlist caches = {0};
    dirs_of_area(AREA_CACHE, &caches);
    vec_each (cache, &caches) {
        AUTO_TEXT struct text literal = {0};
        glob_add_literal(&literal, *cache);
        text_add(&literal, "/images/*");
        AUTO_FREE char *glob = glob_make_real(literal.data);
        AUTO_FREE char *path = glob_directory(glob);
        const unsigned access = grants_access(&plan->grants, path);
        if ((access & ACCESS_WRITE) && directory_make(AT_FDCWD, path, 0700, error) < 0)
            return -1;
        if (access != 0)
            guard_rules_add(&plan->guards, GUARD_HIDE, path);
    }
    return 0;
}

int guarding_resolve(struct plan *plan, struct error *error)
{
    bool has_guards = false;
    vec_each (rule, &plan->rules)
        has_guards |= kind_of(rule) != GUARD_NONE;
    /* A policy need not have a workspace, and one that needs it fails where it says so. */
    struct error none;
    if (has_guards)
        places_project(plan, &none);
    vec_each (rule, &plan->rules) {
        const bool is_glob = rule->key != KEY_PROTECT_GIT &&
                             (kind_of(rule) != GUARD_NONE || lifted_by(rule) != GUARD_NONE);
        if (is_glob && add_rule(plan, rule, error) < 0)
            return -1;
    }
    if (hide_images(plan, error) < 0)
        return -1;
    return plan_number(plan, KEY_PROTECT_GIT, false) ? add_git(plan, error) : 0;
}

int guarding_secret_files(struct plan *plan, bool has_guards, struct error *error)
{
    AUTO_STRLIST struct strlist files = {0};
    note_get_list(NOTE_SECRET_FILES, &files);
    /* A holder makes its copy before there is a gate. */
    plan_each (rule, plan, KEY_SECRET) {
        AUTO_SECRET_RULE struct secret_rule secret;
        if (secret_rule_parse(rule->value, &secret, error) < 0)
            return -1;
        AUTO_FREE char *path = secret.source == SOURCE_FILE ? secret_rule_path(&secret) : NULL;
        AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
        struct stat status;
        if (real != NULL && stat(real, &status) == 0 && S_ISREG(status.st_mode) &&
            !strlist_has(&files, real))
            strlist_add(&files, real);
    }
    vec_each (file, &files) {
        if (has_guards)
            guard_rules_add(&plan->guards, GUARD_HIDE, *file);
        else if (grants_access(&plan->grants, *file) & ACCESS_READ)
            return fail(error,
                        "the command could read the secret in %s; move that out of the "
                        "granted paths, or put nswrap in front",
                        *file);
    }
    return 0;
}
