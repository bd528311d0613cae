#include "policy/include.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/dirs.h"
#include "base/file.h"
#include "base/notes.h"
#include "base/path.h"
#include "base/suggest.h"
#include "policy/expand.h"
#include "policy/load.h"
#include "policy/profiles.h"
#include "policy/registry.h"

void included_free(struct included *included)
{
    free(included->source.name);
    text_free(&included->text);
}

static int read_file(const char *path, bool optional, struct included *found, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 && errno == ENOENT && optional)
        return 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read the policy %s", path);
    if (read_all(fd, POLICY_MAX_BYTES, &found->text) < 0)
        return errno == EFBIG ? fail(error, "%s makes the policy larger than 1 MiB", path)
                              : fail_errno(error, "cannot read the policy %s", path);
    if (S_ISFIFO(status.st_mode) && found->text.length == 0)
        return fail(error, "the policy %s is an empty pipe; has another program read it?", path);
    found->source = (struct source){.name = str_copy(path),
                                    .is_file = S_ISREG(status.st_mode) && status.st_nlink > 0,
                                    .device = status.st_dev,
                                    .inode = status.st_ino};
    return 0;
}

static int unknown_profile(const char *name, struct error *error)
{
    struct suggestion suggestion = {.word = name};
    AUTO_STRLIST struct strlist registries = {0};
    strlist_add_split(&registries, REGISTRY_PROFILES, ',');
    for (const struct profile *profile = built_in_profiles; profile->name != NULL; profile++)
        suggestion_offer(&suggestion, profile->name);
    vec_each (registry, &registries)
        suggestion_offer(&suggestion, *registry);
    error_set(error, "unknown profile '%s'", name);
    if (suggestion.best != NULL)
        return fail_advise(error, "did you mean '%s'?", suggestion.best);
    return fail_advise(error, "a file's name needs a '/' or the ending .ini");
}

static bool find_built_in(const char *name, struct included *found)
{
    for (size_t i = 0; built_in_profiles[i].name != NULL; i++) {
        if (str_equal(name, built_in_profiles[i].name)) {
            found->source = (struct source){
                .name = str_format("profile %s", name), .built_in = true, .inode = i};
            return true;
        }
    }
    return false;
}

/* A user may have had a profile of such a name before it was built in, and then that one holds. */
static bool may_be_users(const struct rule *rule, const char *name)
{
    return !rule_is_built_in(rule) &&
           str_list_has("browser,caches,claude,codex,debug,gpu,opencode,ssh-agent,toolchains", ',',
                        name);
}

static int find_profile(const struct rule *rule, const char *name, struct included *found,
                        struct error *error)
{
    if (!may_be_users(rule, name) && find_built_in(name, found))
        return 0;
    AUTO_FREE char *directory = dirs_config();
    AUTO_FREE char *path = directory ? str_format("%s/%s.ini", directory, name) : NULL;
    if (path == NULL || (access(path, F_OK) < 0 && (errno == ENOENT || may_be_users(rule, name)))) {
        if (find_built_in(name, found))
            return 0;
        if (path == NULL || !str_list_has(REGISTRY_PROFILES, ',', name))
            return rule->optional ? 0 : unknown_profile(name, error);
        if (registry_profile_make(name, error) < 0)
            return -1;
    }
    return read_file(path, false, found, error);
}

static int find(const struct rule *rule, struct included *found, struct error *error)
{
    AUTO_TEXT struct text target = {0};
    const int expanded =
        expand(&(struct expansion){.is_path = true}, rule, rule->value, &target, error);
    if (expanded <= 0)
        return expanded;
    const char *name = text_string(&target);
    const char *ending = strrchr(name, '.');
    if (strchr(name, '/') == NULL && (ending == NULL || strcasecmp(ending, ".ini") != 0))
        return find_profile(rule, name, found, error);

    /* Beside the file that names it: the working directory may be a stranger's repository. */
    const char *from = rule->source ? rule->source->name : "";
    AUTO_FREE char *directory = str_copy_n(from, (size_t)(path_base(from) - from));
    AUTO_FREE char *path = path_join(directory, name);
    return read_file(path, rule->optional, found, error);
}

static void remember(const char *note, const struct included *found)
{
    const struct source *source = &found->source;
    struct text bytes = {0};
    if (source->name != NULL) {
        text_add_n(&bytes, source->name, strlen(source->name) + 1);
        text_add_le(&bytes, source->built_in, 1);
        text_add_le(&bytes, source->is_file, 1);
        text_add_le(&bytes, source->device, 8);
        text_add_le(&bytes, source->inode, 8);
        text_add_n(&bytes, text_string(&found->text), found->text.length);
    }
    note_set_bytes(note, &bytes);
}

static void recall(const struct text *bytes, struct included *found)
{
    struct cursor rest = cursor_over(bytes->data, bytes->length);
    const char *name = cursor_string(&rest);
    if (name == NULL)
        return;
    found->source.name = str_copy(name);
    found->source.built_in = cursor_le(&rest, 1);
    found->source.is_file = cursor_le(&rest, 1);
    found->source.device = cursor_le(&rest, 8);
    found->source.inode = cursor_le(&rest, 8);
    text_add_n(&found->text, rest.next, rest.left);
}

int include_find(const struct rule *rule, struct included *found, struct error *error)
{
    if (!may_be_users(rule, rule->value) && find_built_in(rule->value, found))
        return 0;
    AUTO_FREE char *note = str_format("include:%s\n%s%s", rule->source ? rule->source->name : "",
                                      rule->optional ? "-" : "", rule->value);
    const struct text *known = note_get_bytes(note);
    if (known != NULL)
        recall(known, found);
    else if (find(rule, found, error) < 0)
        return -1;
    else
        remember(note, found);
    return 0;
}
