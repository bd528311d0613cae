/*
 * The grammar of a network rule, and the one canonical form of a host name.
 *
 *     HOST[:PORTS][/tcp|/udp]
 *     [METHOD,... ]HOST[:PORTS][/PATH]
 *
 * HOST is a name, *.name, *, an address or a prefix; IPv6 goes in brackets when ports follow.
 * PORTS is a number, FIRST-LAST or *, and 443 if it is left out. A rule of the second form is
 * "narrow": it is about some of the HTTP requests to a name.
 */
#pragma once

#include "base/error.h"
#include "plan/address.h"

enum {
    HOST_NAME_SIZE = 254,
    HOST_PATH_SIZE = 512,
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
    /* A bit of method_bit for each; 0 is any method. */
    unsigned methods;
    char name[HOST_NAME_SIZE];
    /* A glob, as it was written; "" is any path. */
    char path[HOST_PATH_SIZE];
};

static inline bool host_rule_is_narrow(const struct host_rule *rule)
{
    return rule->methods != 0 || *rule->path != '\0';
}

bool host_rule_has_name(const struct host_rule *rule, const char *name);
/* 0 for a method that no rule can name. Methods are in capitals. */
unsigned method_bit(const char *method);
const char *method_name(unsigned bit);

/*
 * Lower case, without a final dot. False unless it is letters, digits, '-' and '_' in labels of
 * legal length, and the last label is no number: a resolver would read 127.1 as an address.
 */
bool host_name_canonical(const void *bytes, size_t length, char name[HOST_NAME_SIZE]);

MUST_CHECK int host_rule_parse(const char *text, struct host_rule *rule, struct error *error);
/* The same for `allow` or `allow-private`, which also refuse a rule that could never match. */
MUST_CHECK int host_grant_parse(const char *text, bool private, struct host_rule *rule,
                                struct error *error);
/* The same for `deny`, where no ports means all of them. */
MUST_CHECK int host_denial_parse(const char *text, struct host_rule *rule, struct error *error);
/* The shortest text that gives this rule. The caller frees it. */
char *host_rule_format(const struct host_rule *rule);
/* The same for a denial. */
char *host_denial_format(const struct host_rule *rule);

/* A port that is forwarded: the one that is listened on, and the one that this leads to. */
struct port_pair {
    uint16_t near;
    uint16_t far;
};

/* NEAR:FAR, or one number for both. */
MUST_CHECK int port_pair_parse(const char *text, struct port_pair *pair, struct error *error);
