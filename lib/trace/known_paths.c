#include "trace/known_paths.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"

/* In any directory, with all that is below them. */
static const char *const secret_names[] = {
    ".ssh",          ".gnupg",      ".aws",       ".azure",          ".kube",
    ".docker",       ".netrc",      ".npmrc",     ".yarnrc*",        ".pypirc",
    ".pgpass",       ".my.cnf",     ".env",       ".env.*",          ".envrc",
    ".vault-token",  ".Xauthority", ".*_history", ".password-store", ".git-credentials",
    ".mozilla",      ".claude*",    ".codex",     ".terraform*",     "credentials",
    "credentials.*", "secrets",     "secrets.*",  "keyrings",        "id_rsa",
    "id_ecdsa",      "id_ed25519",  "*.key",      "*.p12",           "*.pfx",
    "*.kdbx",        "*.keytab",    ".config/gh", ".config/gcloud",  ".config/*chrom*",
    ".m2/settings*",
};

static const char *const secret_paths[] = {
    "/etc/*shadow*", "/etc/ssh/*_key", "/etc/ssl/private",
    "/etc/sudoers*", "/tmp/ssh-*",     "/etc/maven/settings.xml",
};

/* Whoever connects to these can run a program outside. */
static const char *const controls[] = {
    "/**/docker.sock", "/**/containerd.sock",     "/**/podman.sock", "/run/dbus",
    "/run/user/*/bus", "/run/**/systemd/private", "/tmp/.X11-unix",  "/tmp/tmux-*",
};

/* Below the home: not secret themselves, but where secrets are kept. */
static const char *const secret_holders[] = {"", ".config", ".local/share", ".cache", ".cargo"};

/* What is written here, the user or the system later runs. */
static const char *const live_paths[] = {
    "/usr",
    "/etc",
    "/bin",
    "/sbin",
    "/lib*",
    "/boot",
    "/var/spool/cron",
    "/**/bin",
    "/**/.bash*",
    "/**/.zsh*",
    "/**/.*profile",
    "/**/.gitconfig",
    "/**/.config/autostart",
    "/**/.config/systemd",
    "/**/.config/cordon",
    "/**/.cache/cordon",
};

static const char *const read_probes[] = {
    "/etc/ld.so.preload",
    "/etc/host.conf",
    "/etc/gai.conf",
    "/etc/locale.alias",
    "/etc/selinux",
    "/etc/machine-id",
    "/etc/gcrypt",
    "/etc/gnutls",
    "/etc/terminfo",
    "/etc/lsb-release",
    "/sys/fs/cgroup",
    "/sys/fs/selinux",
    "/sys/kernel/mm",
    "/sys/devices/system/node",
    "/run/nscd",
    "/run/systemd/userdb",
    "/run/systemd/resolve/io.systemd.*",
    "/run/systemd/journal",
    "/dev/log",
    "/tmp/hsperfdata_*",
    "/etc/python3*/sitecustomize.py",
    /* Their copies in scratch stand for these. */
    "/**/.gitconfig",
    "/etc/pip.conf",
    "/**/.pip/pip.conf",
};

static const char *const write_probes[] = {"/**/__pycache__", "/proc/*/coredump_filter"};

static const struct {
    const char *glob;
    const char *profile;
} profile_paths[] = {
    {"/dev/dri", "gpu"},
    {"/dev/kfd", "gpu"},
    {"/dev/nvidia*", "gpu"},
    {"/opt/cuda", "gpu"},
    {"/opt/rocm", "gpu"},
    {"/etc/OpenCL", "gpu"},
    {"/etc/vulkan", "gpu"},
    {"/sys/class/drm", "gpu"},
    {"/sys/class/kfd", "gpu"},
    {"/opt/google/chrome", "browser"},
    {"/etc/chromium", "browser"},
    {"/etc/chromium.d", "browser"},
    {"~/.cache/ms-playwright", "browser"},
    {"~/.cache/puppeteer", "browser"},
    {"/etc/gdb", "debug"},
};

static bool matches(const char *prefix, const char *const *globs, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *glob = str_format("%s%s", prefix, globs[i]);
        if (glob_relate(glob, path) >= GLOB_BELOW)
            return true;
    }
    return false;
}

#define MATCHES(prefix, globs, path) matches(prefix, globs, COUNT_OF(globs), path)

/* A .pem file is as often a CA bundle as a key. */
static bool holds_key(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        path_below(path, "/proc") || path_below(path, "/sys"))
        return false;
    char head[16384];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, head, sizeof(head) - 1);
    head[length < 0 ? 0 : length] = '\0';
    return strstr(head, "PRIVATE KEY-----") != NULL;
}

static bool holds_secrets(const char *path)
{
    AUTO_FREE char *given = dirs_home();
    AUTO_FREE char *home = given ? realpath(given, NULL) : NULL;
    for (size_t i = 0; home != NULL && i < COUNT_OF(secret_holders); i++) {
        AUTO_FREE char *holder = path_join(home, secret_holders[i]);
        if (path_below(holder, path))
            return true;
    }
    return str_list_has("/,/etc,/home,/root,/run,/var,/tmp", ',', path);
}

const char *known_path_caution(const char *path)
{
    const char *agent = getenv("SSH_AUTH_SOCK");
    if (MATCHES("/**/", secret_names, path) || MATCHES("", secret_paths, path) || holds_key(path) ||
        (agent != NULL && str_equal(agent, path)))
        return "secret";
    if (MATCHES("", controls, path))
        return "controls the host";
    return holds_secrets(path) ? "holds secrets" : NULL;
}

const char *known_path_caution_for(const char *path, bool writing)
{
    const char *caution = known_path_caution(path);
    return caution == NULL && writing && MATCHES("", live_paths, path) ? "runs outside" : caution;
}

bool known_path_is_probe(const char *path, bool writing)
{
    return writing ? MATCHES("", write_probes, path) : MATCHES("", read_probes, path);
}

const char *known_path_profile(const char *path)
{
    AUTO_FREE char *given = dirs_home();
    AUTO_FREE char *home = given ? realpath(given, NULL) : NULL;
    const char *below = home ? path_below(path, home) : NULL;
    for (size_t i = 0; i < COUNT_OF(profile_paths); i++) {
        const char *in_home = str_after(profile_paths[i].glob, "~/");
        if (in_home ? below != NULL && path_below(below, in_home) != NULL
                    : glob_relate(profile_paths[i].glob, path) >= GLOB_BELOW)
            return profile_paths[i].profile;
    }
    return NULL;
}
