#include "policy/names.h"

#include <ctype.h>

#include "base/suggest.h"
#include "base/text.h"

static bool same_name(const char *given, const char *name)
{
    while (*name != '\0' && (*given == '_' ? '-' : tolower((unsigned char)*given)) == *name) {
        given++;
        name++;
    }
    return *given == '\0' && *name == '\0';
}

int key_find_section(const char *given, const char **section, struct error *error)
{
    for (size_t i = 0; i < KEY_COUNT; i++) {
        if (same_name(given, key_specs[i].section)) {
            *section = key_specs[i].section;
            return 0;
        }
    }
    struct suggestion suggestion = {.word = given};
    for (size_t i = 0; i < KEY_COUNT; i++)
        suggestion_offer(&suggestion, key_specs[i].section);
    if (suggestion.best != NULL)
        return fail(error, "unknown section [%s]; did you mean [%s]?", given, suggestion.best);
    return fail(error, "unknown section [%s]; cordon-policy(5) lists them", given);
}

static int explain_unknown(const char *section, const char *given, struct error *error)
{
    struct suggestion suggestion = {.word = given};
    for (size_t i = 0; i < KEY_COUNT; i++) {
        if (same_name(given, key_specs[i].name))
            return fail(error, "'%s' belongs under [%s]", given, key_specs[i].section);
        if (section != NULL && str_equal(section, key_specs[i].section))
            suggestion_offer(&suggestion, key_specs[i].name);
    }
    if (section == NULL)
        return fail(error, "'%s' comes before any [section]", given);
    error_set(error, "unknown key '%s' in [%s]", given, section);
    if (suggestion.best != NULL)
        return fail_advise(error, "did you mean '%s'?", suggestion.best);
    return fail_advise(error, "cordon-policy(5) lists the keys");
}

int key_find(const char *section, const char *given, enum key *key, struct error *error)
{
    for (size_t i = 0; section != NULL && i < KEY_COUNT; i++) {
        if (same_name(given, key_specs[i].name) && str_equal(section, key_specs[i].section)) {
            *key = (enum key)i;
            return 0;
        }
    }
    return explain_unknown(section, given, error);
}
