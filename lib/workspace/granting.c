#include "workspace/granting.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/program.h"
#include "chain/walls.h"
#include "git/elsewhere.h"
#include "git/layout.h"
#include "workspace/caller.h"
#include "workspace/in_image.h"
#include "workspace/paths.h"
#include "workspace/places.h"
#include "workspace/toolchains.h"

/* The values by which the built-in profiles grant the places. */
#define WORKSPACE "${CORDON_WORKSPACE}"
#define PROJECT "${CORDON_PROJECT}"
#define SCRATCH "${CORDON_SCRATCH}"
#define GIT_DIR "${CORDON_GIT_DIR}"

struct granting {
    struct plan *plan;
    const struct resolving *how;
    struct error *error;
};

/* A link in a repository, or one that an earlier command left, must not redirect a grant. */
static int check_steps(const struct granting *self, size_t first, const char *real)
{
    const struct plan *plan = self->plan;
    const char *const untrusted[] = {plan->places.workspace, plan->places.scratch};
    for (size_t i = first; i < plan->grants.steps.count; i++) {
        const struct step *step = &plan->grants.steps.items[i];
        for (size_t j = 0; step->target != NULL && j < COUNT_OF(untrusted); j++) {
            if (untrusted[j] && path_below(step->path, untrusted[j]) &&
                !path_below(real, untrusted[j]))
                return fail(self->error, "%s is a link out of %s; grant %s itself if you mean it",
                            step->path, untrusted[j], real);
        }
    }
    return 0;
}

static int keep(const struct granting *self, struct grant grant, struct resolved found, int fd)
{
    grant.path = found.path;
    grant.type = found.type;
    vec_push(&self->plan->grants.list, grant);
    if (self->how->tier == TIER_VM &&
        (str_equal(grant.path, "/") || !(S_ISDIR(grant.type) || S_ISREG(grant.type))))
        return fail(self->error, "cannot copy %s into a VM, only a file or a directory below /",
                    grant.path);
    return self->how->visitor ? self->how->visitor(self->how->context, &grant, fd, self->error) : 0;
}

static int add(const struct granting *self, const char *path, struct grant grant)
{
    struct error *error = self->error;
    const size_t first_step = self->plan->grants.steps.count;
    struct resolved found;
    AUTO_CLOSE int fd = resolve_path(path, &found, &self->plan->grants.steps, error);
    if (fd < 0) {
        const bool absent =
            error->code == ENOENT || error->code == ENOTDIR || error->code == EACCES;
        if (absent && grant.rule != NULL && grant.rule->optional)
            return 0;
        if (error->code == ENOENT && grant.rule != NULL)
            error_advise(error, "a '-' before the path makes it optional");
        return fail_prefix(error, "cannot grant");
    }
    if (grant.rule != NULL && check_steps(self, first_step, found.path) < 0) {
        free(found.path);
        return -1;
    }
    return keep(self, grant, found, fd);
}

int granting_add(struct plan *plan, const struct resolving *how, const char *path, unsigned access,
                 struct error *error)
{
    return add(&(struct granting){plan, how, error}, path, (struct grant){.access = access});
}

/* A command of another run could have put a link in the way since the path was examined. */
static int add_examined_as(const struct granting *self, const char *real, struct grant grant)
{
    struct resolved found;
    AUTO_CLOSE int fd = resolve_path(real, &found, NULL, self->error);
    if (fd < 0 || !str_equal(found.path, real)) {
        free(found.path);
        return 0;
    }
    return keep(self, grant, found, fd);
}

static int add_examined(const struct granting *self, const char *real, const struct rule *rule)
{
    return add_examined_as(self, real, (struct grant){.access = ACCESS_READ, .rule = rule});
}

static int add_toolchains(const struct granting *self)
{
    struct plan *plan = self->plan;
    const struct grant grant = {.access = ACCESS_READ | ACCESS_EXECUTE,
                                .rule = plan_last(plan, KEY_TOOLCHAINS)};
    AUTO_STRLIST struct strlist paths = {0};
    if (plan->tier != TIER_PROCESS || grant.rule == NULL || !grant.rule->number)
        return 0;
    toolchains_find(plan, &paths);
    vec_each (path, &paths) {
        if (add_examined_as(self, *path, grant) < 0)
            return -1;
    }
    if (paths.count > 0)
        grants_sort(&plan->grants);
    return 0;
}

/* A shell that came here through a link names its files by that path. */
static void add_way_here(struct plan *plan)
{
    const char *named = getenv("PWD");
    const char *here = plan->places.directory;
    if (plan->tier != TIER_PROCESS || here == NULL || named == NULL || *named != '/' ||
        str_equal(named, here))
        return;
    struct resolved found = {0};
    struct error absent;
    step_list steps = {0};
    AUTO_CLOSE int fd = resolve_path(named, &found, &steps, &absent);
    AUTO_FREE char *real = found.path;
    if (fd < 0 || !str_equal(real, here)) {
        steps_free(&steps);
        return;
    }
    vec_each (step, &steps)
        vec_push(&plan->grants.steps, *step);
    free(steps.items);
    strlist_adopt(&plan->variables, str_format("PWD=%s", named));
}

/*
 * git prunes a worktree whose .git is missing. An empty directory of that name keeps the record,
 * and makes git refuse to work on a tree of which it sees nothing; the real file would let it go
 * ahead.
 */
static void add_worktree_markers(struct grants *grants, const char *common_dir)
{
    AUTO_STRLIST struct strlist gitfiles = {0};
    git_find_worktrees(common_dir, &gitfiles, &grants->steps);
    vec_each (gitfile, &gitfiles)
        vec_push(&grants->steps, (struct step){.path = str_copy(*gitfile)});
}

/* Adds reading the project's repository and the objects that it borrows, where they lie outside. */
static int add_repository(const struct granting *self, const struct rule *rule)
{
    const struct places *places = &self->plan->places;
    struct grants *grants = &self->plan->grants;
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    if (git_locate(places->project, &git_dir, &common_dir, self->error) < 0)
        return -1;
    if (git_dir == NULL)
        return 0;
    AUTO_STRLIST struct strlist paths = {0};
    /* The workspace's own repository has a rule of its own. */
    if (!str_equal(places->project, places->workspace)) {
        strlist_add(&paths, common_dir);
        add_worktree_markers(grants, common_dir);
    }
    git_find_lenders(git_dir, common_dir, &paths, &grants->steps);
    vec_each (path, &paths) {
        if (!path_below(*path, places->project) && add_examined(self, *path, rule) < 0)
            return -1;
    }
    return 0;
}

static bool is_built_in_grant_of(const struct rule *rule, const char *place)
{
    return rule_is_built_in(rule) && str_equal(rule->value, place);
}

static int add_rule(const struct granting *self, const struct rule *rule)
{
    struct plan *plan = self->plan;
    const int found = paths_resolve(plan, rule, self->error);
    if (found <= 0)
        return found;
    struct grant grant = {.access = access_of_key(rule->key), .rule = rule};
    if (is_built_in_grant_of(rule, GIT_DIR)) {
        add_worktree_markers(&plan->grants, plan->places.git_common_dir);
        /* Outside a copy of the workspace, a write would be neither dropped nor judged. */
        if (plan->copied != NULL)
            grant.access &= ~(unsigned)ACCESS_WRITE;
    }
    if (is_built_in_grant_of(rule, PROJECT)) {
        if (add_repository(self, rule) < 0)
            return fail_at(rule, self->error);
        if (str_equal(plan->places.project, plan->places.workspace))
            return 0;
    }
    return add(self, rule->path, grant) < 0 ? fail_at(rule, self->error) : 0;
}

/* The built-in profiles describe this machine's native programs, which only a process runs. */
static bool applies(const struct plan *plan, const struct rule *rule)
{
    const bool is_place = rule->key == KEY_WORKSPACE || rule->key == KEY_SCRATCH;
    if (access_of_key(rule->key) == 0 || (is_place && rule != plan_last(plan, rule->key)))
        return false;
    if (plan->places.image != NULL)
        return in_image_grants(rule);
    if (plan->tier == TIER_WASI)
        return rule->key != KEY_UNIX &&
               (!rule_is_built_in(rule) || str_equal(rule->value, WORKSPACE));
    return plan->tier == TIER_PROCESS ||
           (!rule_is_built_in(rule) && (rule->key == KEY_RO || rule->key == KEY_ROX));
}

static bool uses_place(const struct plan *plan, const char *place)
{
    vec_each (rule, &plan->rules) {
        if (*rule->value == '$' && str_after(rule->value, place) && applies(plan, rule))
            return true;
    }
    return false;
}

static bool grants_place(const struct plan *plan, enum key key, const char *place)
{
    plan_each (rule, plan, key) {
        if (str_equal(rule->value, place))
            return true;
    }
    return false;
}

/* A guest gets copies of what the profiles show of the project, and of what git keeps elsewhere. */
static int add_guests_project(const struct granting *self)
{
    struct plan *plan = self->plan;
    const struct places *places = &plan->places;
    if (str_equal(places->workspace, "/"))
        return fail(self->error, "a VM's workspace cannot be /, where its image is");
    const bool has_project = grants_place(plan, KEY_ROX, PROJECT);
    const bool has_git_dir = grants_place(plan, KEY_RWX, GIT_DIR);
    if (((has_project || has_git_dir) && places_git(plan, self->error) < 0) ||
        (has_project && places_project(plan, self->error) == NULL))
        return -1;
    AUTO_STRLIST struct strlist paths = {0};
    if (has_project && !str_equal(places->project, places->workspace))
        strlist_add(&paths, places->project);
    if (has_project && places->git_common_dir != NULL)
        git_find_worktrees(places->git_common_dir, &paths, &plan->grants.steps);
    vec_each (path, &paths) {
        if (add_examined(self, *path, NULL) < 0)
            return -1;
    }
    if (has_project && add_repository(self, NULL) < 0)
        return -1;
    /* A linked worktree is no repository without the directory that it points to. */
    return has_git_dir && places->git_common_dir != NULL
               ? add(self, places->git_common_dir, (struct grant){.access = ACCESS_READ})
               : 0;
}

/* These come first, for check_steps. */
static int find_places(const struct granting *self)
{
    struct plan *plan = self->plan;
    const bool is_named = plan_last(plan, KEY_WORKSPACE) != NULL;
    const bool copies =
        plan->tier == TIER_VM
            ? self->how->wants_changes || is_named || grants_place(plan, KEY_RWX, WORKSPACE)
            : self->how->makes_view && plan_number(plan, KEY_MODE, 0) != MODE_DIRECT;
    if ((copies || is_named || uses_place(plan, WORKSPACE) || uses_place(plan, PROJECT)) &&
        places_workspace(plan, self->error) == NULL)
        return -1;
    plan->copied = copies ? plan->places.workspace : NULL;
    const struct rule *scratch = plan_last(plan, KEY_SCRATCH);
    const bool has_scratch = (scratch && applies(plan, scratch)) || uses_place(plan, SCRATCH);
    return has_scratch && places_scratch(plan, self->error) == NULL ? -1 : 0;
}

static void warn_of_writes(const struct plan *plan)
{
    vec_each (rule, &plan->rules) {
        if (rule_is_built_in(rule) ||
            (rule->key != KEY_RW && rule->key != KEY_RWX && rule->key != KEY_UNIX))
            continue;
        struct error warning;
        error_set(&warning, "a VM does not get %s: only its workspace can be written", rule->value);
        rule_locate(rule, &warning);
        report("warning: %s", warning.text);
    }
}

int granting_resolve(struct plan *plan, const struct resolving *how, struct error *error)
{
    const struct granting self = {plan, how, error};
    if (find_places(&self) < 0 ||
        (plan->tier == TIER_VM && plan->copied != NULL && add_guests_project(&self) < 0))
        return -1;
    if (plan->tier == TIER_VM && !how->is_dry)
        warn_of_writes(plan);
    vec_each (rule, &plan->rules) {
        if (applies(plan, rule) && add_rule(&self, rule) < 0)
            return -1;
    }
    AUTO_FREE char *jobserver = plan->tier == TIER_PROCESS ? caller_jobserver_fifo(plan) : NULL;
    if (jobserver != NULL &&
        add(&self, jobserver, (struct grant){.access = ACCESS_READ | ACCESS_WRITE}) < 0)
        return -1;
    if (note_has(NOTE_TRUST) && plan->tier != TIER_WASI &&
        add(&self, note_get(NOTE_TRUST), (struct grant){.access = ACCESS_READ}) < 0)
        return -1;
    grants_sort(&plan->grants);
    if (plan->places.workspace != NULL)
        add_way_here(plan);
    return plan->places.image ? in_image_check(plan, error) : add_toolchains(&self);
}
