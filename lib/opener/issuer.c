#include "opener/issuer.h"

#include <inttypes.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    /* A sandbox can be held for months. Browsers refuse a leaf that lasts over 398 days. */
    DAYS = 390,
    /* A wildcard lets a command choose names without end. */
    MOST_LEAVES = 256,
};

struct extension {
    int nid;
    const char *value;
};

int fail_openssl(struct error *error, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return fail(error, "%s: %s", what, reason ? reason : "OpenSSL gives no reason");
}

static bool add_extensions(X509 *certificate, X509 *signer, const struct extension *extensions)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, signer, certificate, NULL, NULL, 0);
    for (; extensions->value != NULL; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_nconf_nid(NULL, &context, extensions->nid, extensions->value);
        const bool added = made != NULL && X509_add_ext(certificate, made, -1) == 1;
        X509_EXTENSION_free(made);
        if (!added)
            return false;
    }
    return true;
}

/* Until the issuer has a certificate, this makes that one. */
static X509 *issue(const struct issuer *issuer, EVP_PKEY *key, const struct extension *extensions)
{
    /* Python, from 3.13, demands both identifiers. */
    static const struct extension identifiers[] = {
        {NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid:always"}, {0}};
    uint64_t serial = 0;
    X509 *made = X509_new();
    X509 *signer = issuer->certificate ? issuer->certificate : made;
    const bool has_serial = made != NULL && RAND_bytes((uint8_t *)&serial, sizeof(serial)) == 1;
    /* With a space in it, no client takes this for a host's name. */
    AUTO_FREE char *title =
        str_format("cordon %s %016" PRIx64, signer == made ? "run" : "host", serial);
    if (has_serial && X509_set_version(made, X509_VERSION_3) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial >> 1 | 1) == 1 &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                   (const uint8_t *)title, -1, -1, 0) == 1 &&
        X509_set_issuer_name(made, X509_get_subject_name(signer)) == 1 &&
        X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, NULL) != NULL &&
        X509_time_adj_ex(X509_getm_notAfter(made), DAYS, 0, NULL) != NULL &&
        X509_set_pubkey(made, key) == 1 && add_extensions(made, signer, extensions) &&
        add_extensions(made, signer, identifiers) && X509_sign(made, issuer->key, EVP_sha256()) > 0)
        return made;
    X509_free(made);
    return NULL;
}

/* A constraint on a name always takes in the names below it. */
static char *describe_constraints(const struct issuer *issuer)
{
    struct text text = {0};
    text_add(&text, "critical,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
    const size_t without_names = text.length;
    vec_each (host, &issuer->hosts) {
        if (*host->name == '\0') {
            text_truncate(&text, without_names);
            return text_take(&text);
        }
        text_addf(&text, ",permitted;DNS:%s", host->name);
    }
    text_add(&text, issuer->hosts.count ? "" : ",permitted;DNS:invalid");
    return text_take(&text);
}

int issuer_make(struct issuer *issuer, const struct net_rules *rules, struct error *error)
{
    *issuer = (struct issuer){EVP_EC_gen("P-256"), .leaf_key = EVP_EC_gen("P-256")};
    net_rules_openable(rules, &issuer->hosts);
    AUTO_FREE char *constraints = describe_constraints(issuer);
    const struct extension extensions[] = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                           {NID_key_usage, "critical,keyCertSign,cRLSign"},
                                           {NID_name_constraints, constraints},
                                           {0}};
    if (issuer->key != NULL && issuer->leaf_key != NULL)
        issuer->certificate = issue(issuer, issuer->key, extensions);
    return issuer->certificate ? 0 : fail_openssl(error, "cannot make the run's certificate");
}

X509 *issuer_leaf(struct issuer *issuer, const char *name)
{
    vec_each (leaf, &issuer->leaves) {
        if (str_equal(leaf->name, name))
            return leaf->certificate;
    }
    if (issuer->leaves.count == MOST_LEAVES) {
        struct leaf *last = &issuer->leaves.items[--issuer->leaves.count];
        free(last->name);
        X509_free(last->certificate);
    }
    AUTO_FREE char *names = str_format("DNS:%s", name);
    const struct extension extensions[] = {{NID_basic_constraints, "critical,CA:FALSE"},
                                           {NID_key_usage, "critical,digitalSignature"},
                                           {NID_ext_key_usage, "serverAuth"},
                                           {NID_subject_alt_name, names},
                                           {0}};
    X509 *made = issue(issuer, issuer->leaf_key, extensions);
    if (made != NULL)
        vec_push(&issuer->leaves, (struct leaf){str_copy(name), made});
    return made;
}
