#include "plan/secret.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/dirs.h"
#include "base/text.h"
#include "plan/host.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* The opener writes these itself, or servers show them to others. */
#define UNFIT_HEADERS                                                                         \
    "host,content-length,content-type,content-encoding,transfer-encoding,connection,upgrade," \
    "accept-encoding,cookie,user-agent,referer,origin,expect,proxy-authorization"

enum {
    /* A name with small letters and digits that is longer than this is rather a token. */
    LONGEST_ODD_NAME = 19
};

void secret_rule_free(struct secret_rule *rule)
{
    free(rule->name);
    free(rule->place);
    free(rule->header);
    strlist_free(&rule->hosts);
}

static int take_header(const char *field, struct secret_rule *rule, struct error *error)
{
    if (rule->header != NULL)
        return fail(error, "name one header");
    rule->header = str_copy(field);
    for (char *c = rule->header; *c != '\0'; c++)
        *c = (char)(strchr(UPPER, *c) ? *c | 0x20 : *c);
    if (*field == '\0' || rule->header[strspn(rule->header, LOWER DIGITS "-_")] != '\0' ||
        str_list_has(UNFIT_HEADERS, ',', rule->header))
        return fail(error, "header= takes the name of a header for credentials, such as x-api-key");
    return 0;
}

static int take_host(const char *text, struct secret_rule *rule, struct error *error)
{
    struct host_rule host;
    if (host_grant_parse(text, true, &host, error) < 0 || host.kind == HOST_PREFIX ||
        *host.name == '\0' || host.udp || host.first_port != host.last_port)
        return fail(error, "after the '@' write a host's name, with a port unless that is 443");
    if (host_rule_is_narrow(&host))
        return fail(error, "a secret is for a whole host; `allow` limits methods and paths");
    if (host.first_port == 80)
        return fail(error, "a secret goes only over TLS, and port 80 is for plain HTTP");
    strlist_adopt(&rule->hosts, host_rule_format(&host));
    return 0;
}

static int take_source(const char *text, size_t length, struct secret_rule *rule,
                       struct error *error)
{
    const size_t name_length = strspn(text, LOWER UPPER DIGITS "_");
    rule->name = str_copy_n(text, name_length);
    if (name_length == 0 || strchr(DIGITS, *text) || !strchr("=@", text[name_length]) ||
        (name_length > LONGEST_ODD_NAME && strpbrk(rule->name, LOWER) &&
         strpbrk(rule->name, DIGITS)))
        return fail(error, "write the name of a variable, and never its value, as in TOKEN@HOST");
    if (name_length == length)
        return 0;
    const char *file = str_after(text + name_length, "=file:");
    const char *place = file ? file : str_after(text + name_length, "=cmd:");
    if (place == NULL || place >= text + length)
        return fail(error, "others could read a value here; write NAME@HOST, NAME=file:PATH@HOST "
                           "or NAME=cmd:COMMAND@HOST");
    rule->source = file ? SOURCE_FILE : SOURCE_COMMAND;
    rule->place = str_copy_n(place, (size_t)(text + length - place));
    return 0;
}

int secret_rule_parse(const char *text, struct secret_rule *rule, struct error *error)
{
    *rule = (struct secret_rule){.optional = *text == '-'};
    text += rule->optional;
    if (strchr(text, ',') == NULL && str_list_has(SECRET_CLIENTS, ',', text)) {
        rule->source = SOURCE_CLIENT;
        rule->name = str_copy(text);
        return 0;
    }
    const char *at = strrchr(text, '@');
    if (at == NULL)
        return fail(error, "write NAME@HOST, or one of " SECRET_CLIENTS);
    AUTO_STRLIST struct strlist items = {0};
    strlist_add_split(&items, at + 1, ',');
    if (take_source(text, (size_t)(at - text), rule, error) < 0)
        return -1;
    vec_each (item, &items) {
        const char *word = str_trim(*item);
        const char *field = str_after(word, "header=");
        if ((field ? take_header(field, rule, error) : take_host(word, rule, error)) < 0)
            return -1;
    }
    return rule->hosts.count > 0 ? 0 : fail(error, "after the '@' write the host that gets it");
}

char *secret_rule_path(const struct secret_rule *rule)
{
    AUTO_FREE char *home = str_after(rule->place, "~/") ? dirs_home() : NULL;
    return home ? str_format("%s%s", home, rule->place + 1) : str_copy(rule->place);
}

char *secret_rule_show(const char *text)
{
    const size_t name = strcspn(text, "=@");
    return str_after(text + name, "=cmd:")
               ? str_format("%.*s=cmd:...%s", (int)name, text, strrchr(text, '@'))
               : str_copy(text);
}
