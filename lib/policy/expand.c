#include "policy/expand.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/dirs.h"
#include "base/glob.h"

/* The longest string that execve takes. */
enum {
    LONGEST_VALUE = 128 * 1024
};

struct expander {
    struct expansion *how;
    /* Only the syntax is checked. */
    bool is_dry;
    struct text *out;
    struct error *error;
};

static int add_literal(const struct expander *self, const char *value)
{
    if (self->how->is_glob)
        glob_add_literal(self->out, value);
    else
        text_add(self->out, value);
    return self->out->length < LONGEST_VALUE ? 1
                                             : fail(self->error, "the value expands past 128 KiB");
}

/* 1 if it has a value, which is then added; 0 if not. */
static int add_variable(const struct expander *self, const char *name)
{
    static const char *const places[] = {PLACE_VARIABLES};
    struct expansion *how = self->how;
    if (self->is_dry)
        return 1;
    size_t place = 0;
    while (place < COUNT_OF(places) && !str_equal(name, places[place]))
        place++;
    const char *value = NULL;
    if (place == COUNT_OF(places)) {
        value = getenv(name);
        how->is_inherited |= value != NULL && !str_equal(name, "HOME");
    } else if (how->find_place == NULL) {
        return fail(self->error, "${%s} cannot be used here", name);
    } else if (how->find_place(how->context, (enum place_name)place, &value, self->error) < 0) {
        return -1;
    }
    AUTO_FREE char *home = str_equal(name, "HOME") ? dirs_home() : NULL;
    if (home != NULL)
        value = home;
    if (value != NULL && *value != '\0')
        return add_literal(self, value);
    error_set(self->error, "${%s} is unset or empty", name);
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

static int add_tilde(const struct expander *self, const char **value)
{
    if (**value != '~' || ((*value)[1] != '/' && (*value)[1] != '\0'))
        return 1;
    (*value)++;
    return add_variable(self, "HOME");
}

/* `*value` is just after "${". */
static int add_reference(const struct expander *self, const char **value)
{
    size_t length = name_length(*value);
    AUTO_FREE char *name = str_copy_n(*value, length);
    const char *otherwise = str_after(*value + length, ":-");
    const char *end = otherwise ? otherwise + strcspn(otherwise, "$}") : *value + length;
    if (length == 0 || *end != '}')
        return fail(self->error, "write a variable as ${NAME} or ${NAME:-DEFAULT}, and $ as $$");
    *value = end + 1;

    int result = add_variable(self, name);
    if (result != 0 || otherwise == NULL)
        return result;
    AUTO_FREE char *fallback = str_copy_n(otherwise, (size_t)(end - otherwise));
    const char *rest = fallback;
    result = add_tilde(self, &rest);
    return result > 0 ? add_literal(self, rest) : result;
}

static int add_value(const struct expander *self, const char *value)
{
    int result = add_tilde(self, &value);
    while (result > 0 && *value != '\0') {
        size_t plain = strcspn(value, "$");
        text_add_n(self->out, value, plain);
        value += plain;
        if (*value == '\0')
            break;
        value++;
        if (*value == '{') {
            value++;
            result = add_reference(self, &value);
        } else if (self->how->is_path && name_length(value) > 0) {
            return fail(self->error, "write ${%.*s} for the variable, or $$ for a dollar sign",
                        (int)name_length(value), value);
        } else {
            text_add(self->out, "$");
            value += *value == '$';
        }
    }
    return result;
}

int expand_check(const char *value, bool is_path, struct error *error)
{
    AUTO_TEXT struct text ignored = {0};
    const struct expander self = {.how = &(struct expansion){.is_path = is_path},
                                  .is_dry = true,
                                  .out = &ignored,
                                  .error = error};
    return add_value(&self, value) < 0 ? -1 : 0;
}

int expand(struct expansion *how, const struct rule *rule, const char *value, struct text *out,
           struct error *error)
{
    const struct expander self = {.how = how, .out = out, .error = error};
    int result = 1;
    if (rule->source != NULL)
        result = add_value(&self, value);
    else if (!how->is_path || (result = add_tilde(&self, &value)) > 0)
        text_add(out, value);
    return result == 0 && !rule->optional ? -1 : result;
}
