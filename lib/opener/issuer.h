/* The run's own certificate authority. Its key is only ever in this process's memory. */
#pragma once

#include <openssl/x509.h>

#include "net/request.h"

struct leaf {
    char *name;
    X509 *certificate;
};

struct issuer {
    EVP_PKEY *key;
    X509 *certificate;
    /* All the leaves have this one. */
    EVP_PKEY *leaf_key;
    /* The names that it is limited to. */
    host_rule_list hosts;
    VEC(struct leaf) leaves;
};

/* It can vouch for the hosts that these rules may open, and for no other. */
MUST_CHECK int issuer_make(struct issuer *issuer, const struct net_rules *rules,
                           struct error *error);
/* Good until the next call. NULL on failure. */
X509 *issuer_leaf(struct issuer *issuer, const char *name);

/* Sets the error to `what` and OpenSSL's last reason. */
int fail_openssl(struct error *error, const char *what);
