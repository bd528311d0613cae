#include "secret/roots.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "net/secrets.h"

enum {
    LARGEST_BUNDLE = 8 << 20
};

/* Debian, Red Hat, SUSE, Alpine. */
static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

static const struct {
    const char *variable;
    const char *file;
} clients[] = {
    {"SSL_CERT_FILE", TRUST_BUNDLE},      {"CURL_CA_BUNDLE", TRUST_BUNDLE},
    {"GIT_SSL_CAINFO", TRUST_BUNDLE},     {"REQUESTS_CA_BUNDLE", TRUST_BUNDLE},
    {"PIP_CERT", TRUST_BUNDLE},           {"CARGO_HTTP_CAINFO", TRUST_BUNDLE},
    {"NODE_EXTRA_CA_CERTS", TRUST_EXTRA}, {"DENO_CERT", TRUST_EXTRA},
    {"NIX_SSL_CERT_FILE", TRUST_BUNDLE},
};

/* `path` may be NULL. */
static bool add_file(const char *path, struct text *text)
{
    struct error missing;
    const bool found = path && file_read(AT_FDCWD, path, LARGEST_BUNDLE, text, &missing) == 0;
    text_add(text, "\n");
    return found;
}

static void add_directory(const char *directory, struct text *text)
{
    AUTO_STRLIST struct strlist names = {0};
    struct error missing;
    if (path_below(directory, "/etc/ssl/certs") ||
        directory_list(AT_FDCWD, directory, &names, &missing) < 0)
        return;
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        add_file(path, text);
    }
}

void roots_read(struct text *system, struct text *users)
{
    AUTO_STRLIST struct strlist done = {0};
    for (size_t i = 0; i < COUNT_OF(system_bundles) && done.count == 0; i++) {
        if (add_file(system_bundles[i], system))
            strlist_add(&done, system_bundles[i]);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        const char *path = getenv(clients[i].variable);
        if (path != NULL && !strlist_has(&done, path) && add_file(path, users))
            strlist_add(&done, path);
    }
    AUTO_STRLIST struct strlist directories = {0};
    strlist_add_split(&directories, getenv("SSL_CERT_DIR"), ':');
    vec_each (directory, &directories)
        add_directory(*directory, users);
}

void roots_announce(struct finding *finding, const char *directory, bool for_npm)
{
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        AUTO_FREE char *path = path_join(directory, clients[i].file);
        finding_set(finding, clients[i].variable, path);
    }
    AUTO_FREE char *bundle = path_join(directory, TRUST_BUNDLE);
    if (for_npm || getenv("npm_config_cafile") || getenv("NPM_CONFIG_CAFILE")) {
        finding_set(finding, "npm_config_cafile", bundle);
        finding_set(finding, "NPM_CONFIG_CAFILE", bundle);
    }
    strlist_adopt(&finding->answer,
                  str_format(SECRETS_APPEND
                             "JAVA_TOOL_OPTIONS=\"-Djavax.net.ssl.trustStore=%s/%s\"",
                             directory, TRUST_JAVA));
}
