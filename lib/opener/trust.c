#include "opener/trust.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "opener/issuer.h"
#include "secret/roots.h"

/* Of Java's key store, whose layout is in the JDK's sun.security.provider.JavaKeyStore. */
#define JAVA_MAGIC 0xfeedfeed
/* Its checksum is keyed by the customary password, in UTF-16, and by this phrase. */
#define JAVA_KEY "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"
enum {
    JAVA_VERSION = 2,
    JAVA_CERTIFICATE = 2,
};

static bool has(const struct trust *trust, const uint8_t *der, size_t length)
{
    vec_each (root, &trust->roots) {
        if (root->der.length == length && memcmp(root->der.data, der, length) == 0)
            return true;
    }
    return false;
}

void trust_add(struct trust *trust, const struct text *pem, bool is_systems)
{
    BIO *source = BIO_new_mem_buf(text_string(pem), (int)pem->length);
    if (source == NULL)
        out_of_memory();
    while (!BIO_eof(source)) {
        char *label = NULL;
        char *header = NULL;
        uint8_t *der = NULL;
        long length = 0;
        struct root root = {.is_systems = is_systems};
        if (PEM_read_bio(source, &label, &header, &der, &length) == 1 &&
            str_equal(label, PEM_STRING_X509) && !has(trust, der, (size_t)length)) {
            text_add_n(&root.der, der, (size_t)length);
            vec_push(&trust->roots, root);
        }
        OPENSSL_free(label);
        OPENSSL_free(header);
        OPENSSL_free(der);
    }
    BIO_free(source);
    ERR_clear_error();
}

static void add_pem(struct text *pem, const struct text *der)
{
    BIO *sink = BIO_new(BIO_s_mem());
    if (sink == NULL || PEM_write_bio(sink, PEM_STRING_X509, "", (const uint8_t *)der->data,
                                      (long)der->length) <= 0)
        out_of_memory();
    char *written;
    const long length = BIO_get_mem_data(sink, &written);
    text_add_n(pem, written, (size_t)length);
    BIO_free(sink);
}

static void add_be(struct text *text, uint64_t number, size_t size)
{
    while (size-- > 0)
        text_add_le(text, number >> 8 * size & 0xff, 1);
}

static void add_java_entry(struct text *store, size_t number, const struct text *der)
{
    AUTO_FREE char *alias = str_format("root-%zu", number);
    add_be(store, JAVA_CERTIFICATE, 4);
    add_be(store, strlen(alias), 2);
    text_add(store, alias);
    add_be(store, 0, 8);
    add_be(store, strlen("X.509"), 2);
    text_add(store, "X.509");
    add_be(store, der->length, 4);
    text_add_n(store, der->data, der->length);
}

static int save(const char *directory, const char *name, const struct text *text,
                struct error *error)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return fd < 0 || write_all(fd, text->data, text->length) < 0
               ? fail_errno(error, "cannot write %s", path)
               : 0;
}

int trust_write(const struct trust *trust, X509 *own, const char *directory, struct error *error)
{
    AUTO_TEXT struct text der = {0};
    AUTO_TEXT struct text bundle = {0};
    AUTO_TEXT struct text extra = {0};
    AUTO_TEXT struct text java = {0};
    const int length = i2d_X509(own, NULL);
    if (length <= 0 ||
        i2d_X509(own, &(uint8_t *){(uint8_t *)text_extend(&der, (size_t)length)}) <= 0)
        return fail_openssl(error, "cannot write the run's certificate");
    text_add_n(&java, JAVA_KEY, sizeof(JAVA_KEY) - 1);
    add_be(&java, JAVA_MAGIC, 4);
    add_be(&java, JAVA_VERSION, 4);
    add_be(&java, trust->roots.count + 1, 4);
    for (size_t i = 0; i <= trust->roots.count; i++) {
        const struct root *root = i > 0 ? &trust->roots.items[i - 1] : &(struct root){der};
        add_pem(&bundle, &root->der);
        if (!root->is_systems)
            add_pem(&extra, &root->der);
        add_java_entry(&java, i, &root->der);
    }
    uint8_t checksum[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (EVP_Digest(java.data, java.length, checksum, &size, EVP_sha1(), NULL) != 1)
        return fail_openssl(error, "cannot write Java's certificates");
    text_add_n(&java, checksum, size);
    text_drop(&java, sizeof(JAVA_KEY) - 1);
    return save(directory, TRUST_BUNDLE, &bundle, error) < 0 ||
                   save(directory, TRUST_EXTRA, &extra, error) < 0
               ? -1
               : save(directory, TRUST_JAVA, &java, error);
}

/* Adds to the store each root that has the name of this certificate's issuer in it. */
static void load_issuers(struct trust *trust, X509_STORE *store, const X509 *certificate)
{
    const uint8_t *name;
    size_t length;
    if (X509_NAME_get0_der(X509_get_issuer_name(certificate), &name, &length) != 1)
        return;
    vec_each (root, &trust->roots) {
        if (root->is_parsed || memmem(root->der.data, root->der.length, name, length) == NULL)
            continue;
        root->is_parsed = true;
        X509 *parsed =
            d2i_X509(NULL, &(const uint8_t *){(uint8_t *)root->der.data}, (long)root->der.length);
        if (parsed != NULL && X509_STORE_add_cert(store, parsed) == 1)
            load_issuers(trust, store, parsed);
        X509_free(parsed);
    }
}

int trust_verify(X509_STORE_CTX *chain, void *trust)
{
    STACK_OF(X509) *sent = X509_STORE_CTX_get0_untrusted(chain);
    for (int i = 0; i < sk_X509_num(sent); i++)
        load_issuers(trust, X509_STORE_CTX_get0_store(chain), sk_X509_value(sent, i));
    return X509_verify_cert(chain) > 0;
}
