#include "net/proxy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/chain.h"
#include "net/synthetic.h"

/* In order of preference. */
static const char *const variables[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",
                                        "HTTP_PROXY",  "all_proxy",   "ALL_PROXY"};

static const char *variable_in_use(void)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value != NULL && *value != '\0')
            return variables[i];
    }
    return NULL;
}

static void add_unescaped(struct text *text, const char *string, size_t length)
{
    static const char hex[] = "0123456789abcdefABCDEF";
    for (size_t i = 0; i < length; i++) {
        char byte = string[i];
        if (byte == '%' && i + 2 < length && strspn(string + i + 1, hex) >= 2) {
            byte = (char)strtol((char[]){string[i + 1], string[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        text_add_n(text, &byte, 1);
    }
}

static char *authorization(const char *user_and_password, size_t length)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    AUTO_TEXT struct text plain = {0};
    add_unescaped(&plain, user_and_password, length);
    if (memchr(user_and_password, ':', length) == NULL)
        text_add(&plain, ":");

    struct text line = {0};
    text_add(&line, "Proxy-Authorization: Basic ");
    for (struct cursor rest = cursor_over(plain.data, plain.length); rest.left > 0;) {
        size_t size = rest.left < 3 ? rest.left : 3;
        uint64_t group = cursor_be(&rest, size) << 8 * (3 - size);
        for (size_t i = 0; i < 4; i++)
            text_add_n(&line, i <= size ? &digits[group >> (18 - 6 * i) & 63] : "=", 1);
    }
    text_add(&line, "\r\n");
    return text_take(&line);
}

int proxy_configure(struct proxy *proxy, const char *url, struct error *error)
{
    *proxy = (struct proxy){0};
    const char *source = url ? "upstream-proxy" : variable_in_use();
    if (url == NULL && source != NULL)
        url = getenv(source);
    if (url == NULL || str_equal(url, "none"))
        return 0;

    const char *host = strncasecmp(url, "http://", strlen("http://")) ? url : strchr(url, '/') + 2;
    const char *at = strrchr(host, '@');
    /* The message leaves the URL out, since it may hold a password. */
    if (strstr(host, "://") != NULL ||
        !authority_parse(at ? at + 1 : host, strcspn(at ? at + 1 : host, "/"), &proxy->host))
        return fail(error,
                    "cannot use %s: only http://[USER:PASSWORD@]HOST[:PORT] is supported; "
                    "`--upstream-proxy none` connects directly",
                    source);
    proxy->used = true;
    proxy->host.port = proxy->host.port ? proxy->host.port : 80;
    proxy->fields = at ? authorization(host, (size_t)(at - host)) : str_copy("");
    strlist_add_split(&proxy->exceptions, getenv(getenv("no_proxy") ? "no_proxy" : "NO_PROXY"),
                      ',');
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
    struct net_rule below = {.host.kind = HOST_WILDCARD};
    memcpy(below.host.name, named.name, sizeof(named.name));
    return (str_equal(named.name, host->name) && named.address == host->address) ||
           (!named.has_address && net_rule_has_name(&below, host->name));
}

bool proxy_applies(const struct proxy *proxy, const struct authority *host)
{
    vec_each (exception, &proxy->exceptions) {
        if (excepts(*exception, host))
            return false;
    }
    return proxy->used;
}

void proxy_set_variables(bool wanted)
{
    if (!wanted && variable_in_use() == NULL)
        return;
    AUTO_FREE char *url = str_format("http://%s:%d", ip_format(GATE_ADDRESS).text, GATE_PROXY_PORT);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        chain_setenv(variables[i], strcasecmp(variables[i], "all_proxy") == 0 ? NULL : url);
    chain_setenv("no_proxy", "localhost,127.0.0.1,::1," GATE_NAME);
    chain_setenv("NO_PROXY", getenv("no_proxy"));
}
