/*
 * The grammar of a network rule, and the one canonical form of a host name.
 *
 *     HOST[:PORTS][/tcp|/udp]
 *
 * HOST is a name, *.name, *, an address or a prefix; IPv6 goes in brackets when ports follow.
 * PORTS is a number, FIRST-LAST or *, and 443 if it is left out.
 */
#pragma once

#include "base/error.h"
#include "plan/address.h"

enum {
    HOST_NAME_SIZE = 254,
    HOST_DEFAULT_PORT = 443
};

enum host_kind {
    HOST_NAME,
    /* Every name below `name`; every name at all if that is empty. */
    HOST_WILDCARD,
    HOST_PREFIX,
};

struct host_rule {
    struct ip_prefix prefix;
    enum host_kind kind;
    uint16_t first_port;
    uint16_t last_port;
    bool udp;
    char name[HOST_NAME_SIZE];
};

/*
 * Lower case, without a final dot. False unless it is letters, digits, '-' and '_' in labels of
 * legal length, and the last label is no number: a resolver would read 127.1 as an address.
 */
bool host_name_canonical(const void *bytes, size_t length, char name[HOST_NAME_SIZE]);

MUST_CHECK int host_rule_parse(const char *text, struct host_rule *rule, struct error *error);
/* The same for `allow` or `allow-private`, which also refuse a rule that could never match. */
MUST_CHECK int host_grant_parse(const char *text, bool private, struct host_rule *rule,
                                struct error *error);
/* The shortest text that gives this rule. The caller frees it. */
char *host_rule_format(const struct host_rule *rule);
