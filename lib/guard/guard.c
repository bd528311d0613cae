#include "guard/guard.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/events.h"
#include "base/glob.h"
#include "base/path.h"
#include "guard/find.h"

void guards_free(struct guards *guards)
{
    guards_forget(guards);
    vec_each (pattern, &guards->patterns)
        free(pattern->glob);
    vec_each (tree, &guards->trees)
        survey_free(tree);
    free(guards->patterns.items);
    free(guards->found.items);
    free(guards->repositories.items);
    free(guards->trees.items);
    strlist_free(&guards->noticed);
    strlist_free(&guards->made);
    strlist_free(&guards->doubted);
    strlist_free(&guards->own_secrets);
    strlist_free(&guards->survey_names);
    *guards = (struct guards){0};
}

static void take_patterns(struct guards *guards, const struct guard_rules *rules)
{
    vec_each (given, &rules->patterns) {
        struct guard_pattern pattern = *given;
        pattern.glob = str_copy(given->glob);
        if (given->surveyed != NULL)
            pattern.surveyed = pattern.glob + (given->surveyed - given->glob);
        if (given->surveyed != NULL && given->rule != NULL)
            strlist_adopt(&guards->survey_names,
                          str_copy_n(given->surveyed, strcspn(given->surveyed, "/")));
        vec_push(&guards->patterns, pattern);
    }
    strlist_sort(&guards->survey_names);
    vec_each (root, &rules->trees)
        vec_push(&guards->trees, (struct survey_tree){.root = str_copy(*root)});
}

static int load_own_files(struct guards *guards, const struct plan *plan, struct error *error)
{
    AUTO_STRLIST struct strlist own = {0};
    events_unprotected(&own);
    vec_each (source, &plan->sources) {
        if (!(*source)->is_file)
            continue;
        char *path = path_absolute((*source)->name, error);
        if (path == NULL)
            return -1;
        strlist_adopt(&own, path);
    }
    vec_each (path, &own)
        guards_derive(guards, *path, (struct guard_pattern){.role = ROLE_OWN});
    return 0;
}

static int check_exceptions(const struct guards *guards, struct error *error)
{
    vec_each (pattern, &guards->patterns) {
        if (pattern->lifts != GUARD_HIDE || rule_is_built_in(pattern->rule))
            continue;
        vec_each (guard, &guards->found) {
            if (guard->kind == GUARD_HIDE && S_ISDIR(guard->type) && !strstr(pattern->glob, "**") &&
                glob_relate(pattern->glob, guard->path) == GLOB_ABOVE) {
                error_set(error, "cannot unhide part of the hidden directory %s; hide %s/* instead",
                          guard->path, guard->path);
                return fail_at(pattern->rule, error);
            }
        }
    }
    return 0;
}

int guards_open(struct guards *guards, const struct plan *plan, struct error *error)
{
    guards->workspace = plan->places.workspace;
    guards->project = plan->places.project;
    guards->protects_git = plan->guards.protects_git;
    if (guards->protects_git != NULL) {
        guards->own_git_dir = plan->places.git_dir;
        guards->own_common_dir = plan->places.git_common_dir;
    }
    take_patterns(guards, &plan->guards);
    const int loaded = load_own_files(guards, plan, error);
    guards->policy_patterns = guards->patterns.count;
    if (loaded < 0 || guards_search(guards, 0, true, error) < 0)
        return -1;
    return check_exceptions(guards, error);
}
