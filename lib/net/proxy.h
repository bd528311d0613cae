/* A company's HTTP proxy beyond the gateway, and the proxy variables that the command sees. */
#pragma once

#include "base/strlist.h"
#include "net/http.h"

/* Where the gateway itself answers as a proxy, at GATE_ADDRESS. */
enum {
    GATE_PROXY_PORT = 3128
};

/* As curl does, the gateway has one proxy for plain HTTP and one for everything else. */
enum scheme {
    SCHEME_HTTP,
    SCHEME_OTHER,
    SCHEME_COUNT
};

struct upstream {
    /* As it was given, and by which variable or key. NULL to connect directly. */
    char *url;
    char *source;
    /* The URL is http://[USER:PASSWORD@]HOST[:PORT]. If not, the rest is zero. */
    bool usable;
    struct authority host;
    /* A Proxy-Authorization line, or "". */
    char *fields;
};

struct proxy {
    struct upstream upstreams[SCHEME_COUNT];
    /* The items of no_proxy. */
    struct strlist exceptions;
};

/* `url` is a URL, "none", or NULL for what the variables say. */
MUST_CHECK int proxy_configure(struct proxy *proxy, const char *url, struct error *error);
/* NULL to connect directly. */
const struct upstream *proxy_choose(const struct proxy *proxy, enum scheme scheme,
                                    const struct authority *host);
/* Adds NAME=VALUE for each variable that proxy_configure reads. */
void proxy_save_variables(struct strlist *saved);
/*
 * Points the variables at the gateway if `wanted` or if any is set, so that the command has a proxy
 * that it can reach, and never the password of the real one.
 */
void proxy_set_variables(bool wanted);
