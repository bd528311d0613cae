#include "opener/swap.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "plan/url_path.h"

/* Where well-known servers look for a credential. */
#define CREDENTIAL_FIELDS                                                                \
    "authorization,x-api-key,api-key,private-token,job-token,deploy-token,x-auth-token," \
    "x-goog-api-key,x-jfrog-art-api,x-nuget-apikey"
#define CREDENTIAL_PARAMETERS "access_token,private_token,job_token,api_key,api-key,apikey"

static bool is_for_name(const struct credential *credential, const struct passage *passage)
{
    return host_rule_has_name(&credential->host, passage->target.name);
}

static bool may_go(const struct credential *credential, const struct passage *passage)
{
    return passage->is_tls && is_for_name(credential, passage) &&
           credential->host.first_port == passage->target.port;
}

static bool is_word(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)text[i]) && text[i] != '-')
            return false;
    }
    return length > 0;
}

/*
 * Whether the value is the placeholder and no second credential: alone, after the name of a scheme,
 * as Basic's password, or as its user beside no password.
 */
static bool read_form(const char *header, const char *value, const char *placeholder,
                      struct form *form)
{
    AUTO_TEXT struct text decoded = {0};
    const size_t scheme = strlen("Basic ");
    const bool is_basic = strncasecmp(value, "Basic ", scheme) == 0 &&
                          base64_add_decoded(&decoded, value + scheme, strlen(value + scheme)) &&
                          strlen(decoded.data) == decoded.length;
    const char *plain = is_basic ? decoded.data : value;
    const char *found = strstr(plain, placeholder);
    if (found == NULL)
        return false;
    const size_t start = (size_t)(found - plain);
    const char *after = found + strlen(placeholder);
    const bool fits =
        !is_basic
            ? *after == '\0' && (start == 0 || (found[-1] == ' ' && is_word(plain, start - 1)))
        : start == 0 ? *after == ':' && str_list_has(FILLER_PASSWORDS, ',', after + 1)
                     : *after == '\0' && strchr(plain, ':') == found - 1;
    AUTO_FREE char *before = str_copy_n(plain, start);
    if (fits)
        *form = form_make(header, is_basic, before, after);
    return fits;
}

static enum net_reason take_field(struct screening *screening, const struct passage *passage,
                                  struct cursor name, struct cursor given)
{
    const credential_list *credentials = &passage->opening->credentials;
    bool carries = http_is_among(name, CREDENTIAL_FIELDS);
    vec_each (each, credentials)
        carries |= is_for_name(each, passage) && http_is(name, each->form.header);
    if (!carries || given.left == 0)
        return REASON_RULE;

    AUTO_FREE char *header = str_copy_n((const char *)name.next, name.left);
    AUTO_FREE char *value = str_copy_n((const char *)given.next, given.left);
    enum net_reason reason = REASON_ACCOUNT;
    vec_each (each, credentials) {
        AUTO_FORM struct form form = {0};
        if (!is_for_name(each, passage) || !read_form(header, value, each->placeholder, &form))
            continue;
        /* In a header that the policy does not name, or after the first, it goes as it is. */
        if (screening->credential != NULL ||
            !(http_is(name, "Authorization") || http_is(name, each->form.header))) {
            reason = REASON_RULE;
        } else if (!may_go(each, passage)) {
            reason = reason == REASON_ACCOUNT ? REASON_NO_TLS : reason;
        } else {
            screening->credential = each;
            screening->form = form;
            screening->is_asked_for = true;
            form = (struct form){0};
            return REASON_RULE;
        }
    }
    return reason;
}

static bool is_placeholder(const struct passage *passage, const char *value)
{
    vec_each (each, &passage->opening->credentials) {
        if (str_equal(value, each->placeholder))
            return true;
    }
    return false;
}

static bool query_has_credential(const struct passage *passage, const char *target)
{
    for (const char *part = strchr(target, '?'); part != NULL; part = strpbrk(part + 1, "&;")) {
        AUTO_TEXT struct text pair = {0};
        url_unescape(&pair, part + 1, strcspn(part + 1, "&;"));
        char *value = pair.data;
        const char *name = strsep(&value, "=");
        if (value != NULL &&
            http_is_among(cursor_over(name, strlen(name)), CREDENTIAL_PARAMETERS) &&
            !is_placeholder(passage, value))
            return true;
    }
    return false;
}

/* For a request that brings none. */
static void choose_unasked(struct screening *screening, const struct passage *passage)
{
    size_t best = 0;
    vec_each (each, &passage->opening->credentials) {
        const bool is_for_git = screening->git != GIT_NONE && each->form.is_basic;
        if (!may_go(each, passage) || !(each->is_for_downloads || is_for_git))
            continue;
        const size_t rank = str_after(screening->path, each->path) ? strlen(each->path) + 2 : 1;
        /* The one that the policy names goes before a client's. */
        if (rank > best || !each->is_for_downloads) {
            best = each->is_for_downloads ? rank : SIZE_MAX;
            screening->credential = each;
        }
    }
    const struct form *form = screening->credential ? &screening->credential->form : NULL;
    if (form != NULL)
        screening->form = form_make(form->header, form->is_basic, form->before, form->after);
}

enum net_reason swap_choose(struct screening *screening, const struct passage *passage,
                            const struct http_request *request, const char *target)
{
    struct cursor fields = request->fields;
    for (struct cursor name, value; http_next_field(&fields, &name, &value);) {
        const enum net_reason reason = take_field(screening, passage, name, value);
        if (reason != REASON_RULE)
            return reason;
    }
    if (query_has_credential(passage, target))
        return REASON_ACCOUNT;
    if (screening->credential == NULL)
        choose_unasked(screening, passage);
    return REASON_RULE;
}

void swap_write(const struct screening *screening, struct scrubber *scrubber, struct text *head)
{
    const struct form *form = &screening->form;
    AUTO_FREE char *real = form_fill(form, screening->credential->value);
    text_add(head, form->header);
    text_add(head, ": ");
    text_add(head, real);
    text_add(head, "\r\n");
    if (!form->is_basic)
        return;
    /* A server of git-lfs gives the header back, for the client to send with its next request. */
    AUTO_FREE char *shown = form_fill(form, screening->credential->placeholder);
    spellings_free(&scrubber->sent);
    spellings_add_exact(&scrubber->sent, real + strlen("Basic "), shown + strlen("Basic "));
}
