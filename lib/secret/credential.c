#include "secret/credential.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"

#define HEX "0123456789abcdef"

enum {
    FIELDS = 10
};

/* Clients tell kinds of token apart by these. Longer ones come first. */
static const char *const prefixes[] = {
    "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-", "sk-",
    "github_pat_",   "ghp_",          "gho_",    "ghu_",     "ghs_",        "glpat-",    "npm_",
    "pypi-",         "hf_",           "xoxb-",   "xoxp-",    "AIza",        "Bearer ",   "eyJ",
};

struct form form_make(const char *header, bool is_basic, const char *before, const char *after)
{
    return (struct form){str_copy(header), is_basic, str_copy(before), str_copy(after)};
}

char *form_fill(const struct form *form, const char *secret)
{
    AUTO_FREE char *plain = str_format("%s%s%s", form->before, secret, form->after);
    struct text value = {0};
    text_add(&value, form->is_basic ? "Basic " : plain);
    if (form->is_basic)
        base64_add(&value, plain, strlen(plain));
    return text_take(&value);
}

void form_free(struct form *form)
{
    free(form->header);
    free(form->before);
    free(form->after);
    *form = (struct form){0};
}

void credentials_write(const credential_list *list, struct strlist *fields)
{
    vec_each (each, list) {
        AUTO_FREE char *host = host_rule_format(&each->host);
        strlist_add_all(fields,
                        (char * [FIELDS + 1]){each->name, host, each->value, each->placeholder,
                                              each->form.header, each->form.is_basic ? "yes" : "",
                                              each->form.before, each->form.after,
                                              each->is_for_downloads ? "yes" : "", each->path});
    }
}

int credentials_read(credential_list *list, const struct strlist *fields, struct error *error)
{
    for (size_t i = 0; i + FIELDS <= fields->count; i += FIELDS) {
        char *const *field = fields->items + i;
        struct host_rule host;
        if (host_rule_parse(field[1], &host, error) < 0 || secret_check(field[2], error) < 0)
            return -1;
        if (strlen(field[2]) != strlen(field[3]))
            return fail(error, "a placeholder has the wrong length");
        vec_push(list, (struct credential){str_copy(field[0]), host, str_copy(field[2]),
                                           str_copy(field[3]),
                                           form_make(field[4], *field[5], field[6], field[7]),
                                           *field[8], str_copy(field[9])});
    }
    return 0;
}

void credentials_free(credential_list *list)
{
    vec_each (each, list) {
        free(each->name);
        free(each->value);
        free(each->placeholder);
        free(each->path);
        form_free(&each->form);
    }
    free(list->items);
    *list = (credential_list){0};
}

int secret_check(const char *value, struct error *error)
{
    const size_t length = strlen(value);
    for (size_t i = 0; i < length; i++) {
        if (iscntrl((unsigned char)value[i]))
            return fail(error, "it has several lines, or a control character");
    }
    if (length < SHORTEST_SECRET)
        return fail(error, "it is shorter than %d characters, too short to keep out of responses",
                    SHORTEST_SECRET);
    return length > LONGEST_SECRET ? fail(error, "it is longer than %d bytes", LONGEST_SECRET) : 0;
}

static char pick(const char *alphabet, uint64_t seed, size_t place)
{
    const uint64_t number = hash_bytes((uint64_t[]){place, seed}, 2 * sizeof(uint64_t));
    return alphabet[(number >> 24) % strlen(alphabet)];
}

char *placeholder_make(const char *value, uint64_t seed)
{
    size_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(prefixes) && kept == 0; i++) {
        const char *rest = str_after(value, prefixes[i]);
        kept = rest && strlen(rest) >= SHORTEST_SECRET ? strlen(prefixes[i]) : 0;
    }
    const size_t length = strlen(value);
    const bool is_uuid = length == 36 && strspn(value, HEX "-") == length && value[8] == '-';
    const bool is_hex = is_uuid || (length >= 32 && strspn(value + kept, HEX) == length - kept);
    const bool is_jwt = str_after(value, "eyJ") != NULL;
    char *placeholder = str_copy(value);
    for (char *c = placeholder + kept; *c != '\0'; c++) {
        if (!(is_uuid && *c == '-') && !(is_jwt && *c == '.'))
            *c = pick(is_hex ? HEX : HEX "ghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", seed,
                      (size_t)(c - placeholder));
    }
    return placeholder;
}
