#include "policy/places.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/expand.h"
#include "policy/git.h"
#include "policy/resolve.h"

#define SCRATCH_VARIABLE CHAIN_PREFIX "_SCRATCH"

/* Leaves room in a socket's 108 bytes for /NAME/tmp/pymp-XXXXXXXX/listener-XXXXXXXX. */
enum {
    LONGEST_SCRATCH_PARENT = 58
};

const char *places_directory(struct policy *policy, struct error *error)
{
    struct places *places = &policy->places;
    if (places->directory == NULL && (places->directory = getcwd(NULL, 0)) == NULL)
        error_set_errno(error, "cannot find the working directory");
    return places->directory;
}

static char *named_directory(struct policy *policy, const struct rule *rule, bool make,
                             struct error *error)
{
    AUTO_TEXT struct text path = {0};
    if (expand_path(policy, rule, &path, error) < 0)
        return NULL;
    struct resolved found = {0};
    AUTO_CLOSE int fd = -1;
    if (!make || directory_make(AT_FDCWD, path.data, 0700, error) == 0)
        fd = resolve_path(path.data, &found, NULL, error);
    if (fd >= 0 && S_ISDIR(found.type))
        return found.path;
    if (fd >= 0)
        error_set(error, "%s is not a directory", path.data);
    free(found.path);
    rule_locate(rule, error);
    return NULL;
}

static bool holds_home(const char *directory)
{
    AUTO_FREE char *home = dirs_home();
    struct resolved real = {0};
    struct error ignored;
    AUTO_CLOSE int fd = home ? resolve_path(home, &real, NULL, &ignored) : -1;
    AUTO_FREE char *path = real.path;
    return str_equal(directory, "/") || (path != NULL && path_below(path, directory));
}

const char *places_workspace(struct policy *policy, struct error *error)
{
    struct places *places = &policy->places;
    if (places->workspace != NULL)
        return places->workspace;
    const struct rule *rule = policy_last(policy, KEY_WORKSPACE);
    if (rule != NULL)
        return places->workspace = named_directory(policy, rule, false, error);

    const char *directory = places_directory(policy, error);
    if (directory != NULL && holds_home(directory))
        error_set(error,
                  "%s holds your home, keys and all; run this in a project's directory, or mean it "
                  "with --workspace .",
                  directory);
    else if (directory != NULL)
        places->workspace = str_copy(directory);
    return places->workspace;
}

static char *scratch_parent(const char *workspace, struct error *error)
{
    AUTO_FREE char *cache = dirs_cache("scratch", error);
    AUTO_FREE char *real = cache ? realpath(cache, NULL) : NULL;
    if (real != NULL && strlen(real) <= LONGEST_SCRATCH_PARENT && !path_below(real, workspace))
        return str_copy(real);
    return dirs_temporary("scratch", error);
}

/* NAME.workspace links to the workspace that owns NAME, so that two with one hash never share. */
static char *claim_scratch(const char *workspace, struct error *error)
{
    AUTO_FREE char *parent = scratch_parent(workspace, error);
    for (uint32_t number = (uint32_t)hash_bytes(workspace, strlen(workspace)); parent; number++) {
        AUTO_FREE char *link = str_format("%s/%08" PRIx32 ".workspace", parent, number);
        char owner[PATH_MAX] = "";
        ssize_t length = readlink(link, owner, sizeof(owner) - 1);
        if (length < 0 && (symlink(workspace, link) == 0 || errno == EEXIST))
            length = readlink(link, owner, sizeof(owner) - 1);
        if (length < 0) {
            error_set_errno(error, "cannot make a scratch directory in %s", parent);
            error_advise(error, "--scratch names another");
            return NULL;
        }
        if (str_equal(owner, workspace))
            return str_format("%s/%08" PRIx32, parent, number);
    }
    return NULL;
}

static char *find_scratch(struct policy *policy, struct error *error)
{
    const struct rule *rule = policy_last(policy, KEY_SCRATCH);
    if (rule != NULL)
        return named_directory(policy, rule, true, error);
    const char *handed = getenv(SCRATCH_VARIABLE);
    if (handed != NULL)
        return str_copy(handed);
    const char *workspace = places_workspace(policy, error);
    /* The advice to name it as the workspace would grant it. */
    if (workspace == NULL && policy_last(policy, KEY_WORKSPACE) == NULL && policy->places.directory)
        error_set(error,
                  "there is no scratch directory for %s, which holds your home and is no "
                  "project; name one with --scratch",
                  policy->places.directory);
    return workspace ? claim_scratch(workspace, error) : NULL;
}

const char *places_scratch(struct policy *policy, struct error *error)
{
    if (policy->places.scratch != NULL)
        return policy->places.scratch;
    AUTO_FREE char *scratch = find_scratch(policy, error);
    AUTO_FREE char *temporary = scratch ? path_join(scratch, "tmp") : NULL;
    if (temporary == NULL || directory_make(AT_FDCWD, temporary, 0700, error) < 0)
        return NULL;
    return policy->places.scratch = str_copy(scratch);
}

int places_git(struct policy *policy, struct error *error)
{
    struct places *places = &policy->places;
    if (places->git_known)
        return 0;
    if (places_workspace(policy, error) == NULL ||
        git_locate(places->workspace, &places->git_dir, &places->git_common_dir, error) < 0)
        return -1;
    places->git_known = true;
    return 0;
}

bool places_has_variable(const char *name)
{
    return str_list_has("CORDON_WORKSPACE,CORDON_SCRATCH,CORDON_GIT_DIR", ',', name);
}

int places_variable(struct policy *policy, const char *name, const char **value,
                    struct error *error)
{
    if (str_equal(name, "CORDON_GIT_DIR")) {
        int result = places_git(policy, error);
        *value = policy->places.git_common_dir;
        return result;
    }
    *value = str_equal(name, "CORDON_SCRATCH") ? places_scratch(policy, error)
                                               : places_workspace(policy, error);
    return *value ? 0 : -1;
}

void places_hand_on(const struct policy *policy)
{
    chain_setenv(SCRATCH_VARIABLE, policy->places.scratch);
}
