/*
 * The certificates that the user trusts: to verify servers by, and with the run's own for the
 * command. Parsing a system's bundle takes OpenSSL tens of milliseconds, so each is parsed when it
 * is needed.
 */
#pragma once

#include <openssl/x509.h>

#include "base/error.h"
#include "base/text.h"

struct root {
    struct text der;
    bool is_systems;
    bool is_parsed;
};

/* All zeroes is empty. */
struct trust {
    VEC(struct root) roots;
};

/* Adds the certificates of a text in PEM, and passes over all else in it. */
void trust_add(struct trust *trust, const struct text *pem, bool is_systems);
/* Writes the files of secret/roots.h. */
MUST_CHECK int trust_write(const struct trust *trust, X509 *own, const char *directory,
                           struct error *error);
/* For SSL_CTX_set_cert_verify_callback, with the trust as its argument. */
int trust_verify(X509_STORE_CTX *chain, void *trust);
