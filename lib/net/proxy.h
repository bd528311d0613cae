/* A company's HTTP proxy beyond the gateway, and the proxy variables that the command sees. */
#pragma once

#include "base/strlist.h"
#include "net/http.h"

/* Where the gateway itself answers as a proxy, at GATE_ADDRESS. */
enum {
    GATE_PROXY_PORT = 3128
};

struct proxy {
    bool used;
    struct authority host;
    /* A Proxy-Authorization line, or "". */
    char *fields;
    /* The items of no_proxy. */
    struct strlist exceptions;
};

/* `url` is http://[USER:PASSWORD@]HOST[:PORT], "none", or NULL for what the variables say. */
MUST_CHECK int proxy_configure(struct proxy *proxy, const char *url, struct error *error);
bool proxy_applies(const struct proxy *proxy, const struct authority *host);
/*
 * Points the variables at the gateway if `wanted` or if any is set, so that the command has a proxy
 * that it can reach, and never the password of the real one.
 */
void proxy_set_variables(bool wanted);
