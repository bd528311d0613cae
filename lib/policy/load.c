/* Flags, files, profiles and their includes become rules. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "base/suggest.h"
#include "policy/expand.h"
#include "policy/policy.h"
#include "policy/profiles.h"
#include "policy/registry.h"
#include "policy/syntax.h"
#include "policy/values.h"

/* A failure inside an included file already says where it was. */
enum {
    FAILED_INSIDE = -2
};

struct loading {
    struct policy *policy;
    struct source *source;
    bool failed_inside;
};

static int include(struct policy *policy, const struct rule *rule, struct error *error);

static int add_value(struct policy *policy, const struct rule *given, const char *value,
                     struct error *error)
{
    if (!rule_is_built_in(given) && ++policy->given_rules > POLICY_MAX_RULES)
        return fail(error, "the policy has more than %d rules", POLICY_MAX_RULES);
    struct rule rule = *given;
    rule.value = str_copy(value);
    rule.with_comment = given->with_comment ? str_copy(given->with_comment) : NULL;
    const struct key_spec *spec = &key_specs[rule.key];
    int result = spec->check(spec, &rule, error);
    vec_push(&policy->rules, rule);
    return result == 0 && rule.key == KEY_INCLUDE ? include(policy, &rule, error) : result;
}

static int add_rule(struct policy *policy, struct rule *rule, struct error *error)
{
    if (!key_specs[rule->key].list)
        return add_value(policy, rule, rule->value, error);
    static const char separators[] = ", \t\"'";
    char *rest = NULL;
    const char *item = strtok_r(rule->value, separators, &rest);
    if (item == NULL)
        return fail(error, "the value is empty");
    for (; item != NULL; item = strtok_r(NULL, separators, &rest)) {
        if (add_value(policy, rule, item, error) < 0)
            return -1;
    }
    return 0;
}

static int on_rule(void *context, struct rule *rule, struct error *error)
{
    struct loading *loading = context;
    rule->source = loading->source;
    int result = add_rule(loading->policy, rule, error);
    loading->failed_inside = result == FAILED_INSIDE;
    free(rule->value);
    free(rule->with_comment);
    return result;
}

/* `rules` if the source is built in, else `text`. */
static int read_source(struct loading *loading, const struct profile_rule *rules, const char *text,
                       size_t length, unsigned *line, struct error *error)
{
    if (rules == NULL)
        return syntax_parse(text, length, on_rule, loading, line, error);
    for (; rules->value != NULL; rules++) {
        *line = rules->line;
        struct rule rule = {.key = rules->key, .value = str_copy(rules->value), .line = *line};
        if (on_rule(loading, &rule, error) < 0)
            return -1;
    }
    return 0;
}

static int add_source(struct policy *policy, struct source found, const char *text, size_t length,
                      struct error *error)
{
    struct source *source = mem_alloc(sizeof(*source));
    *source = found;
    source->text_hash = hash_bytes(text, length);
    vec_push(&policy->sources, source);
    if (policy->depth > POLICY_MAX_DEPTH && !source->built_in)
        return fail(error, "includes go deeper than %d", POLICY_MAX_DEPTH);
    if (policy->sources.count > POLICY_MAX_FILES)
        return fail(error, "the policy has more than %d files", POLICY_MAX_FILES);

    struct loading loading = {policy, source};
    unsigned line = 0;
    source->loading = true;
    policy->depth++;
    int result =
        read_source(&loading, source->built_in ? built_in_profiles[source->inode].rules : NULL,
                    text, length, &line, error);
    policy->depth--;
    source->loading = false;
    if (result < 0 && !loading.failed_inside)
        error_prefix(error, "%s:%u", source->name, line);
    return result < 0 ? FAILED_INSIDE : 0;
}

/* 1 if the source was read before. Reading each once keeps the work linear. */
static int seen_before(const struct policy *policy, const struct source *found, struct error *error)
{
    vec_each (item, &policy->sources) {
        const struct source *source = *item;
        if (source->built_in != found->built_in || source->device != found->device ||
            source->inode != found->inode)
            continue;
        return source->loading ? fail(error, "include cycle: %s includes itself", source->name) : 1;
    }
    return 0;
}

static int include_file(struct policy *policy, const char *path, bool optional, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 && errno == ENOENT && optional)
        return 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read the policy %s", path);
    struct source found = {
        .device = status.st_dev, .inode = status.st_ino, .once_only = !S_ISREG(status.st_mode)};
    int seen = seen_before(policy, &found, error);
    if (seen != 0)
        return seen < 0 ? -1 : 0;

    AUTO_TEXT struct text text = {0};
    if (read_all(fd, POLICY_MAX_BYTES - policy->bytes, &text) < 0)
        return errno == EFBIG ? fail(error, "%s makes the policy larger than 1 MiB", path)
                              : fail_errno(error, "cannot read the policy %s", path);
    if (S_ISFIFO(status.st_mode) && text.length == 0)
        return fail(error, "the policy %s is an empty pipe; has another program read it?", path);
    policy->bytes += text.length;
    found.name = str_copy(path);
    return add_source(policy, found, text_string(&text), text.length, error);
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

static int include_profile(struct policy *policy, const char *name, bool optional,
                           struct error *error)
{
    for (size_t i = 0; built_in_profiles[i].name != NULL; i++) {
        if (!str_equal(name, built_in_profiles[i].name))
            continue;
        struct source found = {.built_in = true, .inode = i};
        int seen = seen_before(policy, &found, error);
        if (seen != 0)
            return seen < 0 ? -1 : 0;
        found.name = str_format("profile %s", name);
        return add_source(policy, found, name, strlen(name), error);
    }

    strlist_add(&policy->consulted, "HOME");
    strlist_add(&policy->consulted, "XDG_CONFIG_HOME");
    AUTO_FREE char *directory = dirs_config();
    AUTO_FREE char *path = directory ? str_format("%s/%s.ini", directory, name) : NULL;
    if (path == NULL || (access(path, F_OK) < 0 && errno == ENOENT)) {
        if (path == NULL || !str_list_has(REGISTRY_PROFILES, ',', name))
            return optional ? 0 : unknown_profile(name, error);
        if (registry_profile_make(name, error) < 0)
            return -1;
    }
    return include_file(policy, path, false, error);
}

static int include(struct policy *policy, const struct rule *rule, struct error *error)
{
    AUTO_TEXT struct text target = {0};
    int found = expand_include(policy, rule, &target, error);
    if (found <= 0)
        return found;
    const char *name = text_string(&target);
    const char *ending = strrchr(name, '.');
    if (strchr(name, '/') == NULL && (ending == NULL || strcasecmp(ending, ".ini") != 0))
        return include_profile(policy, name, rule->optional, error);

    /* Beside the file that names it: the working directory may be a stranger's repository. */
    const char *from = rule->source ? rule->source->name : "";
    AUTO_FREE char *directory = str_copy_n(from, (size_t)(path_base(from) - from));
    AUTO_FREE char *path = path_join(directory, name);
    return include_file(policy, path, rule->optional, error);
}

int policy_add_flag(struct policy *policy, enum key key, const char *value, struct error *error)
{
    if (key == KEY_PASS && strchr(value, '=') != NULL)
        key = KEY_SET;
    vec_push(&policy->arguments, (struct argument){key, str_copy(value)});
    AUTO_FREE char *copy = str_copy(value);
    return add_rule(policy, &(struct rule){.key = key, .value = copy}, error) < 0 ? -1 : 0;
}

int policy_add_text(struct policy *policy, const char *name, const char *text, size_t length,
                    struct error *error)
{
    struct source source = {.name = str_copy(name), .once_only = true};
    return add_source(policy, source, text, length, error) < 0 ? -1 : 0;
}
