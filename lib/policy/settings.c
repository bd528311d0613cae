#include "policy/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/git.h"
#include "policy/places.h"
#include "policy/redact.h"

enum {
    LARGEST_FILE = 4 << 20,
    MOST_CARRIED = 32
};

enum treatment {
    VERBATIM,
    REDACTED,
    GIT_CONFIG,
};

struct original {
    enum settings tool;
    enum treatment treatment;
    /* Within scratch. */
    const char *copy;
    /* The first that exists: "/PATH", or "VARIABLE:DEFAULT:NAME" with DEFAULT below the home. */
    const char *places[3];
};

static const struct original originals[] = {
    {SETTINGS_GIT, GIT_CONFIG, "config/git/config", {"XDG_CONFIG_HOME:.config:git/config"}},
    {SETTINGS_GIT, GIT_CONFIG, "config/git/global", {"GIT_CONFIG_GLOBAL:.gitconfig:"}},
    {SETTINGS_GIT, VERBATIM, "config/git/ignore", {"XDG_CONFIG_HOME:.config:git/ignore"}},
    {SETTINGS_GIT, VERBATIM, "config/git/attributes", {"XDG_CONFIG_HOME:.config:git/attributes"}},
    {SETTINGS_PIP, REDACTED, "etc/pip/pip.conf", {"/etc/pip.conf", "/etc/xdg/pip/pip.conf"}},
    {SETTINGS_PIP,
     REDACTED,
     "config/pip/pip.conf",
     {"PIP_CONFIG_FILE::", "XDG_CONFIG_HOME:.config:pip/pip.conf", ":.pip:pip.conf"}},
    {SETTINGS_NPM,
     REDACTED,
     "config/npmrc",
     {"npm_config_userconfig::", "NPM_CONFIG_USERCONFIG:.npmrc:"}},
    {SETTINGS_CARGO,
     REDACTED,
     "cargo/config.toml",
     {"CARGO_HOME:.cargo:config", "CARGO_HOME:.cargo:config.toml"}},
    {SETTINGS_GO, REDACTED, "config/go/env", {"GOENV::", "XDG_CONFIG_HOME:.config:go/env"}},
};

/* The rest of git's settings name programs, keys or credentials that are not inside. */
static const char git_keys_kept[] =
    "user.name,user.email,author.name,author.email,committer.name,committer.email,"
    "init.defaultbranch,core.autocrlf,core.eol,core.safecrlf,core.filemode,core.quotepath,"
    "safe.directory,pull.rebase,pull.ff,merge.ff,merge.conflictstyle,protocol.allow";

struct copier {
    const char *scratch;
    const char *workspace;
    int directory;
    const char *home;
    unsigned carried;
    struct error *error;
    bool failed;
};

/* The state of copying one file. */
struct copying {
    struct copier *copier;
    const char *from;
    const char *to;
    struct text text;
};

/* Commands can write scratch, so no link in it is followed. */
static int open_inside(int scratch, const char *path, int flags)
{
    return open_resolving(scratch, path, flags, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

/* Opens the directory that holds `path`, making it, and clearing away whatever is in its place. */
static int open_parent(int scratch, const char *path, struct error *error)
{
    const char *name = path_base(path);
    AUTO_FREE char *parent = name > path ? str_copy_n(path, (size_t)(name - path - 1)) : NULL;
    int fd = open_inside(scratch, parent ? parent : ".", O_PATH | O_DIRECTORY);
    if (fd < 0 && parent != NULL) {
        AUTO_CLOSE int above = open_parent(scratch, parent, error);
        if (above < 0)
            return -1;
        unlinkat(above, path_base(parent), 0);
        mkdirat(above, path_base(parent), 0700);
        fd = open_inside(scratch, parent, O_PATH | O_DIRECTORY);
    }
    return fd < 0 ? fail_errno(error, "cannot make the directory of %s", path) : fd;
}

/* Writes only if the copy differs. A missing copy stands for an empty one. */
static int store(const struct copier *copier, const char *to, const struct text *text)
{
    AUTO_CLOSE int fd = open_inside(copier->directory, to, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    AUTO_TEXT struct text old = {0};
    if (fd < 0 ? errno == ENOENT && text->length == 0
               : read_all(fd, text->length, &old) == 0 &&
                     str_equal(text_string(&old), text_string(text)))
        return 0;
    AUTO_CLOSE int parent = open_parent(copier->directory, to, copier->error);
    struct stat status;
    if (parent >= 0 && fd >= 0 && fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
        tree_remove(parent, path_base(to), copier->error);
    if (parent < 0 ||
        file_replace(parent, path_base(to), text_string(text), text->length, copier->error) < 0)
        return fail_prefix(copier->error, "cannot copy settings to %s", copier->scratch);
    return 0;
}

static int copy(struct copier *copier, const char *from, const char *to, enum treatment treatment,
                bool *redacted);

/*
 * Copies a file that a setting names, and returns the copy's path. What is in the workspace is
 * reachable as it is, and a link there could lead anywhere.
 */
static char *carry(const struct copying *copying, const char *named, enum treatment treatment)
{
    struct copier *copier = copying->copier;
    const char *in_home = str_after(named, "~/");
    AUTO_FREE char *beside = str_copy(in_home ? copier->home : copying->from);
    if (in_home == NULL)
        path_up(beside);
    AUTO_FREE char *from = path_join(beside, in_home ? in_home : named);
    if (++copier->carried > MOST_CARRIED || access(from, R_OK) < 0 ||
        (copier->workspace && path_below(from, copier->workspace)))
        return str_copy(from);
    AUTO_FREE char *to = str_format("%s.%u", copying->to, copier->carried);
    bool redacted;
    copier->failed |= copy(copier, from, to, treatment, &redacted) < 0;
    return path_join(copier->scratch, to);
}

static void on_git_setting(void *context, const struct git_setting *setting)
{
    struct copying *copying = context;
    AUTO_FREE char *name = str_format("%s.%s", setting->section, setting->key);
    AUTO_FREE char *carried = NULL;
    if (str_list_has("include.path,includeif.path", ',', name))
        carried = carry(copying, setting->value, GIT_CONFIG);
    else if (str_list_has("core.excludesfile,core.attributesfile", ',', name))
        carried = carry(copying, setting->value, VERBATIM);
    else if (!str_list_has(git_keys_kept, ',', name))
        return;

    redact_urls(&copying->text, setting->header);
    text_addf(&copying->text, "\n\t%s = \"", setting->key);
    for (const char *c = carried ? carried : setting->value; *c != '\0'; c++) {
        if (strchr("\"\\\n", *c) != NULL)
            text_add(&copying->text, "\\");
        text_add_n(&copying->text, *c == '\n' ? "n" : c, 1);
    }
    text_add(&copying->text, "\"\n");
}

/* npm and pip fail, npm in silence, when they cannot read the CA bundle that they are told of. */
static void carry_bundles(struct copying *copying, const char *settings)
{
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, settings, '\n');
    vec_each (line, &lines) {
        AUTO_FREE char *key = str_copy(*line);
        char *equals = strchr(key, '=');
        if (equals != NULL)
            *equals = '\0';
        if (equals == NULL || !str_list_has("cafile,cert,cainfo", ',', str_trim(key))) {
            text_addf(&copying->text, "%s\n", *line);
            continue;
        }
        char *value = str_trim(equals + 1);
        const char *quote = *value == '"' ? "\"" : "";
        value += strlen(quote);
        value[*quote ? strcspn(value, quote) : strlen(value)] = '\0';
        bool granted = str_after(value, "/etc/ssl/certs/") != NULL;
        AUTO_FREE char *carried = granted ? str_copy(value) : carry(copying, value, VERBATIM);
        text_addf(&copying->text, "%s = %s%s%s\n", str_trim(key), quote, carried, quote);
    }
}

/* 1 if there is an original; 0 if not, with nothing stored. */
static int copy(struct copier *copier, const char *from, const char *to, enum treatment treatment,
                bool *redacted)
{
    AUTO_TEXT struct text original = {0};
    struct error unreadable;
    if (file_read(AT_FDCWD, from, LARGEST_FILE, &original, &unreadable) < 0)
        return 0;
    struct copying copying = {copier, from, to};
    if (treatment == GIT_CONFIG) {
        git_config_each(original.data, on_git_setting, &copying);
    } else if (treatment == REDACTED) {
        AUTO_TEXT struct text clean = {0};
        *redacted = redact_settings(&clean, original.data);
        carry_bundles(&copying, text_string(&clean));
    } else if (strstr(original.data, "PRIVATE KEY-----") == NULL) {
        text_add(&copying.text, original.data);
    }
    AUTO_TEXT struct text text = copying.text;
    return copier->failed || store(copier, to, &text) < 0 ? -1 : 1;
}

static char *locate(const char *place, const char *home)
{
    if (*place == '/')
        return str_copy(place);
    AUTO_FREE char *variable = str_copy(place);
    char *otherwise = variable;
    strsep(&otherwise, ":");
    char *name = otherwise;
    strsep(&name, ":");
    const char *value = *variable ? getenv(variable) : NULL;
    if (value != NULL && *value == '/')
        return path_join(value, name);
    AUTO_FREE char *base = *otherwise && *home ? path_join(home, otherwise) : NULL;
    return base ? path_join(base, name) : NULL;
}

static int copy_original(struct copier *copier, const struct original *original,
                         struct strlist *harmless)
{
    for (size_t i = 0; i < COUNT_OF(original->places) && original->places[i] != NULL; i++) {
        AUTO_FREE char *from = locate(original->places[i], copier->home);
        /* Inside another sandbox, the variables already lead to the copies. */
        if (from != NULL && path_below(from, copier->scratch))
            return 0;
        bool redacted = true;
        int found = from ? copy(copier, from, original->copy, original->treatment, &redacted) : 0;
        /* cargo also reads .cargo in every directory above the project. */
        if (found > 0 && !redacted && harmless != NULL && original->tool == SETTINGS_CARGO)
            strlist_add(harmless, from);
        if (found != 0)
            return found < 0 ? -1 : 0;
    }
    return store(copier, original->copy, &(struct text){0});
}

int settings_copy(struct policy *policy, struct strlist *harmless, struct error *error)
{
    unsigned tools = 0;
    policy_each (rule, policy, KEY_SETTINGS)
        tools |= 1U << rule->number;
    if (tools == 0)
        return 0;
    const char *scratch = places_scratch(policy, error);
    if (scratch == NULL)
        return -1;
    AUTO_CLOSE int directory = open(scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_errno(error, "cannot open %s", scratch);
    AUTO_FREE char *home = dirs_home();
    for (size_t i = 0; i < COUNT_OF(originals); i++) {
        struct copier copier = {scratch, policy->places.workspace, directory, home ? home : "", 0,
                                error};
        if ((tools & 1U << originals[i].tool) &&
            copy_original(&copier, &originals[i], harmless) < 0)
            return -1;
    }
    return 0;
}
