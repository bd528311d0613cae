#include "workspace/places.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "base/resolve.h"
#include "chain/walls.h"
#include "git/layout.h"
#include "store/scratch.h"
#include "workspace/paths.h"

const char *places_directory(struct plan *plan, struct error *error)
{
    struct places *places = &plan->places;
    if (places->directory == NULL && (places->directory = getcwd(NULL, 0)) == NULL)
        error_set_errno(error, "cannot find the working directory");
    return places->directory;
}

static char *named_directory(struct plan *plan, const struct rule *rule, bool make,
                             struct error *error)
{
    if (paths_resolve(plan, rule, error) < 0)
        return NULL;
    struct resolved found = {0};
    AUTO_CLOSE int fd = -1;
    if (!make || directory_make(AT_FDCWD, rule->path, 0700, error) == 0)
        fd = resolve_path(rule->path, &found, NULL, error);
    if (fd >= 0 && S_ISDIR(found.type))
        return found.path;
    if (fd >= 0)
        error_set(error, "%s is not a directory", rule->path);
    free(found.path);
    rule_locate(rule, error);
    return NULL;
}

static char *resolve_or_null(char *taken)
{
    AUTO_FREE char *path = taken;
    struct resolved found = {0};
    struct error ignored;
    AUTO_CLOSE int fd = path ? resolve_path(path, &found, NULL, &ignored) : -1;
    return found.path;
}

/* The keys stay in the account's home, wherever an inherited HOME points. */
static bool holds_home(const char *directory)
{
    /* Start-up asks this of many directories. */
    static char *named, *home, *account;
    const char *variable = getenv("HOME") ?: "";
    if (named == NULL || !str_equal(named, variable)) {
        free(named);
        free(home);
        free(account);
        named = str_copy(variable);
        home = resolve_or_null(dirs_home());
        account = resolve_or_null(dirs_account_home());
    }
    return str_equal(directory, "/") || (home && path_below(home, directory)) ||
           (account && path_below(account, directory));
}

bool places_holds_home(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return real != NULL && holds_home(real);
}

const char *places_workspace(struct plan *plan, struct error *error)
{
    struct places *places = &plan->places;
    if (places->workspace != NULL)
        return places->workspace;
    const struct rule *rule = plan_last(plan, KEY_WORKSPACE);
    if (rule != NULL)
        return places->workspace = named_directory(plan, rule, false, error);

    const char *directory = places_directory(plan, error);
    if (directory != NULL && holds_home(directory))
        error_set(error,
                  "%s holds your home, keys and all; run this in a project's directory, or mean it "
                  "with --workspace .",
                  directory);
    else if (directory != NULL)
        places->workspace = str_copy(directory);
    return places->workspace;
}

const char *places_project(struct plan *plan, struct error *error)
{
    struct places *places = &plan->places;
    if (places->project != NULL || places_workspace(plan, error) == NULL)
        return places->project;
    /* In nswrap's view a copy is a file system of its own, though the real workspace is not. */
    AUTO_FREE char *top = plan_last(plan, KEY_WORKSPACE) == NULL
                              ? git_work_tree_above(places->workspace, note_has(NOTE_VIEW))
                              : NULL;
    return places->project = str_copy(top && !holds_home(top) ? top : places->workspace);
}

static char *find_scratch(struct plan *plan, struct error *error)
{
    const struct rule *rule = plan_last(plan, KEY_SCRATCH);
    if (rule != NULL)
        return named_directory(plan, rule, true, error);
    const char *handed = note_get(NOTE_SCRATCH);
    if (handed != NULL)
        return str_copy(handed);
    const char *workspace = places_workspace(plan, error);
    /* The advice to name it as the workspace would grant it. */
    if (workspace == NULL && plan_last(plan, KEY_WORKSPACE) == NULL && plan->places.directory)
        error_set(error,
                  "there is no scratch directory for %s, which holds your home and is no "
                  "project; name one with --scratch",
                  plan->places.directory);
    return workspace ? scratch_claim(workspace, error) : NULL;
}

const char *places_scratch(struct plan *plan, struct error *error)
{
    if (plan->places.scratch != NULL)
        return plan->places.scratch;
    AUTO_FREE char *scratch = find_scratch(plan, error);
    AUTO_FREE char *temporary = scratch ? path_join(scratch, "tmp") : NULL;
    if (temporary == NULL || directory_make(AT_FDCWD, temporary, 0700, error) < 0)
        return NULL;
    return plan->places.scratch = str_copy(scratch);
}

int places_git(struct plan *plan, struct error *error)
{
    struct places *places = &plan->places;
    if (places->git_dir != NULL)
        return 0;
    if (places_workspace(plan, error) == NULL)
        return -1;
    return git_locate(places->workspace, &places->git_dir, &places->git_common_dir, error);
}
