#include "workspace/in_image.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

/* These would name a program, a version or a locale that only the host has, or hide the image's
 * settings. */
static const char *const hosts_own[] = {
    "PATH",     "HOME",      "USER",       "LOGNAME",      "SHELL",        "LANG*",
    "LC_*",     "CC",        "CXX",        "CPP",          "AR",           "LD",
    "C*FLAGS",  "LDFLAGS",   "*PAGER",     "*EDITOR",      "VISUAL",       "VIRTUAL_ENV",
    "*_PREFIX", "*_VERSION", "*TOOLCHAIN", "GIT_CONFIG_*", "XDG_CONFIG_*", "*_USERCONFIG",
};

bool in_image_grants(const struct rule *rule)
{
    const char *path = rule->value;
    return !rule_is_built_in(rule) || rule->key == KEY_UNIX || str_after(path, "${CORDON_") ||
           (*path == '/' &&
            (path_below(path, "/dev") || path_below(path, "/proc") || path_below(path, "/sys")));
}

bool in_image_keeps(const struct plan *plan, const struct rule *rule, const char *entry)
{
    AUTO_FREE char *name = str_copy_n(entry, strcspn(entry, "="));
    for (size_t i = 0; i < COUNT_OF(hosts_own); i++) {
        if (fnmatch(hosts_own[i], name, 0) == 0)
            return false;
    }
    /* Tools must find what the image has, and write where --save-image looks. */
    const bool lends = plan_number(plan, KEY_CACHES, false) && !plan_last(plan, KEY_SAVE_IMAGE);
    if (strstr(rule->value, "${CORDON_SCRATCH}") && !lends &&
        !str_equal(name, "NPM_CONFIG_GLOBALCONFIG"))
        return false;
    const char *value = entry + strlen(name) + 1;
    AUTO_FREE char *real = *value == '/' ? realpath(value, NULL) : NULL;
    return *value != '/' || grants_find(&plan->grants, real ? real : value, ~0U) != NULL;
}

int in_image_check(const struct plan *plan, struct error *error)
{
    vec_each (grant, &plan->grants.list) {
        const unsigned access = grants_access(&plan->grants, grant->path);
        const bool is_file = S_ISDIR(grant->type) || S_ISREG(grant->type);
        if (grant->rule == NULL || rule_is_built_in(grant->rule))
            continue;
        if (str_equal(grant->path, "/"))
            error_set(error, "cannot grant /, where the image is");
        else if (access == ACCESS_CONNECT && S_ISDIR(grant->type))
            error_set(error, "in an image, unix takes a socket and not a directory");
        else if (!is_file && !(access & (ACCESS_WRITE | ACCESS_CONNECT)))
            error_set(error, "in an image, %s cannot be kept from writes; grant it with rw",
                      grant->path);
        else
            continue;
        return fail_at(grant->rule, error);
    }
    return 0;
}

void in_image_add_variables(const struct plan *plan, const struct image_settings *settings,
                            struct strlist *entries)
{
    /* The user's settings come in as the system's, which those of the image's home override. */
    const char *scratch = plan->places.scratch;
    if (scratch != NULL)
        strlist_adopt(entries,
                      str_format("XDG_CONFIG_DIRS=%s/etc:%s/config:/etc/xdg", scratch, scratch));
    strlist_add(entries, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    /* Whoever the command is, since that is where the image's maker has left things. */
    strlist_add(entries, "HOME=/root");
    if (settings != NULL)
        strlist_add_all(entries, settings->variables.items);
}

static bool is_plain(const char *path)
{
    return path != NULL && *path == '/' && !strstr(path, "/.") && !strstr(path, "//") &&
           !strpbrk(path, ":\n") && path[strlen(path) - 1] != '/';
}

const char *in_image_home(const struct plan *plan)
{
    vec_each (variable, &plan->variables) {
        const char *home = str_after(*variable, "HOME=");
        if (is_plain(home))
            return home;
    }
    return NULL;
}

void in_image_furnish(struct plan *plan, const struct image_settings *settings)
{
    const char *directory = settings ? settings->directory : NULL;
    if (plan->places.workspace == NULL &&
        grants_find(&plan->grants, plan->places.directory, ~0U) == NULL) {
        free(plan->places.directory);
        plan->places.directory = str_copy(is_plain(directory) ? directory : "/");
    }
    const char *home = in_image_home(plan);
    if (home != NULL && grants_find(&plan->grants, home, ~0U) == NULL)
        vec_push(&plan->grants.steps, (struct step){.path = str_copy(home)});
    if (plan_number(plan, KEY_ROOT, false))
        return;
    plan->account =
        str_format("cordon:x:%u:%u::%s:/bin/sh\n", geteuid(), getegid(), home ? home : "/");
    plan->group = str_format("cordon:x:%u:\n", getegid());
}
