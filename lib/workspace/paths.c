#include "workspace/paths.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/glob.h"
#include "policy/expand.h"
#include "workspace/places.h"

static int find_place(void *plan, enum place_name name, const char **path, struct error *error)
{
    if (name == PLACE_GIT_DIR) {
        const int result = places_git(plan, error);
        *path = ((const struct plan *)plan)->places.git_common_dir;
        return result;
    }
    *path = name == PLACE_PROJECT   ? places_project(plan, error)
            : name == PLACE_SCRATCH ? places_scratch(plan, error)
                                    : places_workspace(plan, error);
    return *path ? 0 : -1;
}

/* The rules that say where the places are cannot use them. */
static struct expansion expansion_for(struct plan *plan, const struct rule *rule)
{
    return (struct expansion){
        .is_path = key_is_path(rule->key),
        .find_place = rule->key == KEY_WORKSPACE || rule->key == KEY_SCRATCH ? NULL : find_place,
        .context = plan,
    };
}

/* "a #b" may be the path "a" and a comment. Only the file system can tell. */
static int check_comment(struct plan *plan, const struct rule *rule, struct error *error)
{
    AUTO_TEXT struct text whole = {0};
    struct error ignored;
    struct expansion how = expansion_for(plan, rule);
    if (rule->with_comment == NULL ||
        expand(&how, rule, rule->with_comment, &whole, &ignored) <= 0 ||
        access(text_string(&whole), F_OK) < 0)
        return 0;
    return fail(error, "'%s' is a path, and also a shorter path with a comment; quote the path",
                text_string(&whole));
}

static int make_absolute(struct plan *plan, const char *path, bool is_glob, struct text *out,
                         struct error *error)
{
    if (*path != '/') {
        const char *directory = places_directory(plan, error);
        if (directory == NULL)
            return -1;
        (is_glob ? glob_add_literal : text_add)(out, directory);
        text_add(out, "/");
    }
    text_add(out, path);
    return 0;
}

int paths_resolve(struct plan *plan, const struct rule *rule, struct error *error)
{
    if (rule->path != NULL)
        return 1;
    AUTO_TEXT struct text path = {0};
    struct expansion how = expansion_for(plan, rule);
    how.is_glob = key_specs[rule->key].kind == VALUE_GLOB;
    const int result = expand(&how, rule, rule->value, &path, error);
    if (result < 0 || check_comment(plan, rule, error) < 0)
        return fail_at(rule, error);
    if (result == 0)
        return 0;
    if (path.length == 0 || path.length >= PATH_MAX) {
        error_set(error, "the path expands to %s", path.length ? "too much" : "nothing");
        return path.length == 0 && rule->optional ? 0 : fail_at(rule, error);
    }
    /* A variable such as GOROOT says where a toolchain is. It is no way to ask for the home. */
    if (how.is_inherited && !how.is_glob && rule_is_built_in(rule) && places_holds_home(path.data))
        return 0;
    AUTO_TEXT struct text absolute = {0};
    if (make_absolute(plan, path.data, how.is_glob, &absolute, error) < 0)
        return fail_at(rule, error);
    plan->rules.items[rule - plan->rules.items].path = text_take(&absolute);
    return 1;
}

int paths_expand_assignment(struct plan *plan, const struct rule *rule, struct text *out,
                            struct error *error)
{
    const size_t head = strcspn(rule->value, "=") + 1;
    text_add_n(out, rule->value, head);
    struct expansion how = expansion_for(plan, rule);
    return expand(&how, rule, rule->value + head, out, error) < 0 ? fail_at(rule, error) : 0;
}
