#include "pull/wall.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "confine/confine.h"
#include "image/layout.h"

enum {
    BUNDLE_MOST = 16 << 20
};

/* What getaddrinfo and the TLS libraries read. Not all of /etc, where root would have secrets. */
static const char system_paths[] =
    "/etc/resolv.conf /etc/hosts /etc/host.conf /etc/nsswitch.conf /etc/gai.conf /etc/ld.so.cache "
    "/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs "
    "/etc/pki/tls/openssl.cnf /etc/crypto-policies /etc/gnutls /etc/ca-certificates "
    "/var/lib/ca-certificates /run/systemd/resolve /usr /lib /lib64 /nix/store /dev/urandom";
static const char resolver_sockets[] = "/run/systemd/resolve /run/nscd /run/avahi-daemon";
static const char system_bundles[] = "/etc/ssl/certs/ca-certificates.crt "
                                     "/etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem "
                                     "/etc/ssl/cert.pem";
static const char kept_variables[] =
    "https_proxy HTTPS_PROXY http_proxy all_proxy ALL_PROXY no_proxy NO_PROXY SSL_CERT_DIR";

static const char calls[] =
    "open openat stat fstat newfstatat statx access faccessat getdents64 readlink readlinkat "
    "fcntl ioctl pread64 ftruncate mkdirat renameat renameat2 unlinkat pipe pipe2 @events @time "
    "socket socketpair bind connect shutdown getsockname getpeername getsockopt setsockopt sendto "
    "recvfrom sendmsg recvmsg sendmmsg uname clone rseq set_robust_list sched_getaffinity";

static const char *chosen_bundle(void)
{
    const char *named = variable_get("CURL_CA_BUNDLE");
    return named ? named : variable_get("SSL_CERT_FILE");
}

static int add_usual_authorities(struct text *bundle, struct error *error)
{
    if (chosen_bundle() != NULL)
        return file_read(AT_FDCWD, chosen_bundle(), BUNDLE_MOST, bundle, error);
    AUTO_STRLIST struct strlist paths = {0};
    strlist_add_split(&paths, system_bundles, ' ');
    vec_each (path, &paths) {
        if (access(*path, R_OK) == 0)
            return file_read(AT_FDCWD, *path, BUNDLE_MOST, bundle, error);
    }
    return 0;
}

/* See containers-certs.d(5). */
static int read_certificates(const char *directory, struct endpoint *endpoint, struct text *bundle,
                             struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (access(directory, R_OK) == 0 && directory_list(AT_FDCWD, directory, &names, error) < 0)
        return -1;
    strlist_sort(&names);
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        if (fnmatch("*.crt", *name, 0) == 0) {
            if (file_read(AT_FDCWD, path, BUNDLE_MOST, bundle, error) < 0)
                return -1;
            text_add(bundle, "\n");
        } else if (fnmatch("*.cert", *name, 0) == 0 && endpoint->certificate == NULL) {
            endpoint->certificate = str_copy(path);
            endpoint->key = str_format("%.*skey", (int)(strlen(path) - strlen("cert")), path);
        }
    }
    return 0;
}

static int find_certificates(struct endpoint *endpoint, const char *directory, struct error *error)
{
    AUTO_FREE char *own = user_config_path("containers/certs.d");
    AUTO_FREE char *own_docker = user_config_path("docker/certs.d");
    const char *const places[] = {own, own_docker, "/etc/containers/certs.d",
                                  "/etc/docker/certs.d"};
    AUTO_TEXT struct text bundle = {0};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *place = path_join(places[i], endpoint->reference.host);
        if (read_certificates(place, endpoint, &bundle, error) < 0)
            return -1;
    }
    if (bundle.length == 0) {
        endpoint->authorities = chosen_bundle() ? str_copy(chosen_bundle()) : NULL;
        return 0;
    }
    /* libcurl takes one file. With this ending it is removed when the pull is done. */
    if (add_usual_authorities(&bundle, error) < 0)
        return -1;
    endpoint->authorities = str_format("%s/" LAYOUT_BLOBS "/%s" LAYOUT_SPARE, directory,
                                       digest_of(bundle.data, bundle.length).hex);
    return file_replace(AT_FDCWD, endpoint->authorities, bundle.data, bundle.length, error);
}

static void allow_each(struct confine_rules *rules, const char *list, char separator,
                       unsigned access)
{
    AUTO_STRLIST struct strlist paths = {0};
    strlist_add_split(&paths, list, separator);
    vec_each (path, &paths)
        confine_allow(rules, *path, access);
}

static void narrow_environment(void)
{
    AUTO_STRLIST struct strlist names = {0};
    AUTO_STRLIST struct strlist kept = {0};
    strlist_add_split(&names, kept_variables, ' ');
    vec_each (name, &names) {
        if (variable_get(*name) != NULL)
            strlist_adopt(&kept, str_format("%s=%s", *name, variable_get(*name)));
    }
    confine_erase_environment();
    vec_each (entry, &kept) {
        AUTO_FREE char *name = str_copy_n(*entry, strcspn(*entry, "="));
        variable_set(name, *entry + strlen(name) + 1);
    }
}

int pull_confine(endpoint_list *endpoints, const char *directory, struct best_effort *effort,
                 struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {
        .calls = calls, .sockets = SOCKETS_TCP | SOCKETS_UDP | SOCKETS_ROUTE | SOCKETS_UNIX};
    vec_each (endpoint, endpoints) {
        if (find_certificates(endpoint, directory, error) < 0)
            return -1;
        confine_allow(&rules, endpoint->authorities, ACCESS_READ);
        confine_allow(&rules, endpoint->certificate, ACCESS_READ);
        confine_allow(&rules, endpoint->key, ACCESS_READ);
    }
    allow_each(&rules, system_paths, ' ', ACCESS_READ);
    allow_each(&rules, resolver_sockets, ' ', ACCESS_CONNECT);
    allow_each(&rules, variable_get("SSL_CERT_DIR"), ':', ACCESS_READ);
    confine_allow(&rules, directory, ACCESS_READ | ACCESS_WRITE);
    narrow_environment();
    return confine(&rules, effort, error) < 0 ? fail_prefix(error, "cannot confine itself") : 0;
}
