#include "policy/expand.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/dirs.h"
#include "policy/places.h"

/* The longest string that execve takes. */
enum {
    LONGEST_VALUE = 128 * 1024
};

struct expansion {
    /* NULL to check the syntax alone. */
    struct policy *policy;
    enum key key;
    bool is_path;
    bool is_glob;
    struct text *out;
    struct error *error;
};

void glob_add_literal(struct text *glob, const char *path)
{
    while (*path != '\0') {
        size_t plain = strcspn(path, "*?[\\");
        text_add_n(glob, path, plain);
        path += plain;
        if (*path != '\0')
            text_add_n(glob, (char[]){'\\', *path++}, 2);
    }
}

static int add_literal(const struct expansion *how, const char *value)
{
    if (how->is_glob)
        glob_add_literal(how->out, value);
    else
        text_add(how->out, value);
    return how->out->length < LONGEST_VALUE ? 1
                                            : fail(how->error, "the value expands past 128 KiB");
}

/* 1 if it has a value, which is then added; 0 if not. */
static int add_variable(const struct expansion *how, const char *name)
{
    if (how->policy == NULL)
        return 1;
    const char *value = NULL;
    if (places_has_variable(name)) {
        if (how->key == KEY_INCLUDE || how->key == KEY_WORKSPACE || how->key == KEY_SCRATCH)
            return fail(how->error, "${%s} cannot be used here", name);
        if (places_variable(how->policy, name, &value, how->error) < 0)
            return -1;
    } else {
        if (how->key == KEY_INCLUDE)
            strlist_add(&how->policy->consulted, name);
        value = chain_getenv(name);
    }
    AUTO_FREE char *home = str_equal(name, "HOME") ? dirs_home() : NULL;
    if (home != NULL)
        value = home;
    if (value != NULL && *value != '\0')
        return add_literal(how, value);
    error_set(how->error, "${%s} is unset or empty", name);
    return 0;
}

static size_t name_length(const char *string)
{
    size_t length = 0;
    while (string[length] == '_' || isalpha((unsigned char)string[length]) ||
           (length > 0 && isdigit((unsigned char)string[length])))
        length++;
    return length;
}

static int add_tilde(const struct expansion *how, const char **value)
{
    if (**value != '~' || ((*value)[1] != '/' && (*value)[1] != '\0'))
        return 1;
    (*value)++;
    return add_variable(how, "HOME");
}

/* `*value` is just after "${". */
static int add_reference(const struct expansion *how, const char **value)
{
    size_t length = name_length(*value);
    AUTO_FREE char *name = str_copy_n(*value, length);
    const char *otherwise = str_after(*value + length, ":-");
    const char *end = otherwise ? otherwise + strcspn(otherwise, "$}") : *value + length;
    if (length == 0 || *end != '}')
        return fail(how->error, "write a variable as ${NAME} or ${NAME:-DEFAULT}, and $ as $$");
    *value = end + 1;

    int result = add_variable(how, name);
    if (result != 0 || otherwise == NULL)
        return result;
    AUTO_FREE char *fallback = str_copy_n(otherwise, (size_t)(end - otherwise));
    const char *rest = fallback;
    result = add_tilde(how, &rest);
    return result > 0 ? add_literal(how, rest) : result;
}

static int expand(const struct expansion *how, const char *value)
{
    int result = add_tilde(how, &value);
    while (result > 0 && *value != '\0') {
        size_t plain = strcspn(value, "$");
        text_add_n(how->out, value, plain);
        value += plain;
        if (*value == '\0')
            break;
        value++;
        if (*value == '{') {
            value++;
            result = add_reference(how, &value);
        } else if (how->is_path && name_length(value) > 0) {
            return fail(how->error, "write ${%.*s} for the variable, or $$ for a dollar sign",
                        (int)name_length(value), value);
        } else {
            text_add(how->out, "$");
            value += *value == '$';
        }
    }
    return result;
}

int expand_check(const char *value, bool is_path, struct error *error)
{
    AUTO_TEXT struct text ignored = {0};
    struct expansion how = {.is_path = is_path, .out = &ignored, .error = error};
    return expand(&how, value) < 0 ? -1 : 0;
}

static int expand_value(const struct expansion *how, const struct rule *rule, const char *value)
{
    int result = 1;
    if (rule->source != NULL)
        result = expand(how, value);
    else if (!how->is_path || (result = add_tilde(how, &value)) > 0)
        text_add(how->out, value);
    return result == 0 && !rule->optional ? -1 : result;
}

/* "a #b" may be the path "a" and a comment. Only the file system can tell. */
static int check_comment(struct policy *policy, const struct rule *rule, struct error *error)
{
    AUTO_TEXT struct text whole = {0};
    struct error ignored;
    struct expansion how = {policy, rule->key, true, false, &whole, &ignored};
    if (rule->with_comment == NULL || expand(&how, rule->with_comment) <= 0 ||
        access(text_string(&whole), F_OK) < 0)
        return 0;
    return fail(error, "'%s' is a path, and also a shorter path with a comment; quote the path",
                text_string(&whole));
}

static int expand_absolute(struct policy *policy, const struct rule *rule, bool is_glob,
                           struct text *out, struct error *error)
{
    AUTO_TEXT struct text path = {0};
    struct expansion how = {policy, rule->key, true, is_glob, &path, error};
    int result = expand_value(&how, rule, rule->value);
    if (result < 0 || check_comment(policy, rule, error) < 0)
        return fail_at(rule, error);
    if (result == 0)
        return 0;
    if (path.length == 0 || path.length >= PATH_MAX) {
        error_set(error, "the path expands to %s", path.length ? "too much" : "nothing");
        return path.length == 0 && rule->optional ? 0 : fail_at(rule, error);
    }
    if (*path.data != '/') {
        const char *directory = places_directory(policy, error);
        how.out = out;
        if (directory == NULL || add_literal(&how, directory) < 0)
            return fail_at(rule, error);
        text_add(out, "/");
    }
    text_add(out, path.data);
    return 1;
}

int expand_path(struct policy *policy, const struct rule *rule, struct text *out,
                struct error *error)
{
    return expand_absolute(policy, rule, false, out, error);
}

int expand_glob(struct policy *policy, const struct rule *rule, struct text *out,
                struct error *error)
{
    return expand_absolute(policy, rule, true, out, error);
}

int expand_assignment(struct policy *policy, const struct rule *rule, struct text *out,
                      struct error *error)
{
    size_t head = strcspn(rule->value, "=") + 1;
    text_add_n(out, rule->value, head);
    struct expansion how = {policy, rule->key, false, false, out, error};
    return expand_value(&how, rule, rule->value + head) < 0 ? fail_at(rule, error) : 1;
}

int expand_include(struct policy *policy, const struct rule *rule, struct text *out,
                   struct error *error)
{
    struct expansion how = {policy, rule->key, true, false, out, error};
    return expand_value(&how, rule, rule->value);
}
