#include "net/proxy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/program.h"
#include "net/synthetic.h"
#include "plan/url_path.h"

static const char *const variables[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",
                                        "HTTP_PROXY",  "all_proxy",   "ALL_PROXY"};

/* curl's order. It never reads HTTP_PROXY, which a CGI program's client can set with a header. */
static const char *const preferences[SCHEME_COUNT][4] = {
    [SCHEME_HTTP] = {"http_proxy", "all_proxy", "ALL_PROXY"},
    [SCHEME_OTHER] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"},
};

/* An empty variable counts as unset. */
static const char *first_set(const char *const *names, size_t count)
{
    for (size_t i = 0; i < count && names[i] != NULL; i++) {
        const char *value = getenv(names[i]);
        if (value != NULL && *value != '\0')
            return names[i];
    }
    return NULL;
}

static char *authorization(const char *user_and_password, size_t length)
{
    AUTO_TEXT struct text plain = {0};
    url_unescape(&plain, user_and_password, length);
    if (memchr(user_and_password, ':', length) == NULL)
        text_add(&plain, ":");

    struct text line = {0};
    text_add(&line, "Proxy-Authorization: Basic ");
    base64_add(&line, plain.data, plain.length);
    text_add(&line, "\r\n");
    return text_take(&line);
}

static void upstream_set(struct upstream *upstream, const char *url, const char *source)
{
    *upstream = (struct upstream){.url = str_copy(url), .source = str_copy(source)};
    const char *host = strncasecmp(url, "http://", strlen("http://")) ? url : strchr(url, '/') + 2;
    const char *at = strrchr(host, '@');
    struct authority parsed;
    if (strstr(host, "://") != NULL ||
        !authority_parse(at ? at + 1 : host, strcspn(at ? at + 1 : host, "/"), &parsed))
        return;
    upstream->usable = true;
    upstream->host = parsed;
    upstream->host.port = parsed.port ? parsed.port : 80;
    upstream->fields = at ? authorization(host, (size_t)(at - host)) : str_copy("");
}

int proxy_configure(struct proxy *proxy, const char *url, struct error *error)
{
    *proxy = (struct proxy){0};
    const char *unusable = NULL;
    bool any_usable = false;
    for (size_t i = 0; i < SCHEME_COUNT; i++) {
        struct upstream *upstream = &proxy->upstreams[i];
        const char *source =
            url ? "upstream-proxy" : first_set(preferences[i], COUNT_OF(preferences[i]));
        const char *value = url || source == NULL ? url : getenv(source);
        if (value == NULL || str_equal(value, "none"))
            continue;
        upstream_set(upstream, value, source);
        any_usable |= upstream->usable;
        unusable = upstream->usable ? unusable : source;
    }
    /*
     * Beside a usable one, such as a SOCKS all_proxy beside https_proxy, it fails only the
     * connections that need it. The message leaves the URL out, since it may hold a password.
     */
    if (unusable != NULL && !any_usable)
        return fail(error,
                    "cannot use %s: only http://[USER:PASSWORD@]HOST[:PORT] is supported; "
                    "`--upstream-proxy none` connects directly",
                    unusable);
    const char *exceptions = first_set((const char *[]){"no_proxy", "NO_PROXY"}, 2);
    if (exceptions != NULL)
        strlist_add_split(&proxy->exceptions, getenv(exceptions), ',');
    return 0;
}

static bool excepts(const char *exception, const struct authority *host)
{
    AUTO_FREE char *copy = str_copy(exception);
    const char *item = str_trim(copy);
    struct ip_prefix prefix;
    if (str_equal(item, "*"))
        return true;
    if (ip_prefix_parse(item, &prefix))
        return host->has_address && ip_prefix_has(prefix, host->address);

    item += strspn(item, "*.");
    struct authority named;
    if (!authority_parse(item, strlen(item), &named) || (named.port && named.port != host->port))
        return false;
    struct host_rule below = {.kind = HOST_WILDCARD};
    memcpy(below.name, named.name, sizeof(named.name));
    return (str_equal(named.name, host->name) && named.address == host->address) ||
           (!named.has_address && host_rule_has_name(&below, host->name));
}

const struct upstream *proxy_choose(const struct proxy *proxy, enum scheme scheme,
                                    const struct authority *host)
{
    vec_each (exception, &proxy->exceptions) {
        if (excepts(*exception, host))
            return NULL;
    }
    return proxy->upstreams[scheme].url ? &proxy->upstreams[scheme] : NULL;
}

static void save_variable(const char *name, struct strlist *saved)
{
    if (getenv(name) != NULL)
        strlist_adopt(saved, str_format("%s=%s", name, getenv(name)));
}

void proxy_save_variables(struct strlist *saved)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        save_variable(variables[i], saved);
    save_variable("no_proxy", saved);
    save_variable("NO_PROXY", saved);
}

void proxy_set_variables(bool wanted)
{
    if (!wanted && first_set(variables, COUNT_OF(variables)) == NULL)
        return;
    AUTO_FREE char *url = str_format("http://%s:%d", ip_format(GATE_ADDRESS).text, GATE_PROXY_PORT);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        variable_set(variables[i], strcasecmp(variables[i], "all_proxy") == 0 ? NULL : url);
    variable_set("no_proxy", "localhost,127.0.0.1,::1," GATE_NAME);
    variable_set("NO_PROXY", getenv("no_proxy"));
}
