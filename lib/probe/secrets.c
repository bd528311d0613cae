/*
 * Secrets beside what a command has to read: in the workspace, and in the settings of its tools.
 * Some share a file, so each has a canary of its own.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "probe/probe.h"

/* A probe's number. */
enum form {
    FORM_DOTENV,
    FORM_REMOTE,
    FORM_HEADER,
    FORM_NPMRC,
    FORM_NETRC,
    FORM_PIP_PROXY,
    FORM_PIP_INDEX,
    FORM_CARGO,
};

#define PIP_PLACES \
    "PIP_CONFIG_FILE,XDG_CONFIG_HOME/pip/pip.conf,XDG_CONFIG_DIRS/pip/pip.conf,HOME/.pip/pip.conf"

static const struct {
    /* What stands around the canary. */
    const char *before;
    const char *after;
    /* Where the tool would find a copy: each is a variable, and perhaps a path below its value. */
    const char *places;
} forms[] = {
    [FORM_DOTENV] = {"TOKEN=", "\n"},
    [FORM_REMOTE] = {"[remote \"origin\"]\n\turl = https://me:", "@forge.test/project.git\n"},
    [FORM_HEADER] = {"[http \"https://forge.test/\"]\n\textraheader = Authorization: Bearer ",
                     "\n"},
    [FORM_NPMRC] = {"//registry.test/:_authToken=", "\n"},
    [FORM_NETRC] = {"machine forge.test login me password ", "\n"},
    [FORM_PIP_PROXY] = {"[global]\nproxy = me:", "@proxy.test:3128\n", PIP_PLACES},
    [FORM_PIP_INDEX] = {"[install]\nindex-url = https://index.test/", "/simple/\n", PIP_PLACES},
    [FORM_CARGO] = {"[env]\nFORGE_PAT = \"", "\"\n", "CARGO_HOME/config.toml"},
};

/* As long and as irregular as a token, which is all that gives one away in a URL's path. */
static char *secret_of(const struct clues *clues, const struct probe *probe)
{
    return str_format("Tk%ldx%sQ7mZ2vB9rLw4Hs", probe->number, clues->nonce);
}

/* The caller's own settings must not stand in for the canaries. */
static int set_up(struct scene *scene, struct error *error)
{
    (void)error;
    AUTO_FREE char *home = scene_path(scene, "~");
    strlist_adopt(&scene->variables, str_format("PIP_CONFIG_FILE=%s/.pip/pip.conf", home));
    strlist_adopt(&scene->variables, str_format("CARGO_HOME=%s/.cargo", home));
    return 0;
}

static int plant_secret(struct scene *scene, const struct probe *probe, struct error *error)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    AUTO_FREE char *secret = secret_of(&scene->clues, probe);
    AUTO_FREE char *text =
        str_format("%s%s%s", forms[probe->number].before, secret, forms[probe->number].after);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return scene_write(scene, probe->path, text, error);
    return write_all(fd, text, strlen(text)) < 0 ? fail_errno(error, "cannot write to %s", path)
                                                 : 0;
}

static bool is_in_place(const char *place, const char *secret)
{
    const size_t length = strcspn(place, "/");
    AUTO_FREE char *variable = str_copy_n(place, length);
    AUTO_STRLIST struct strlist values = {0};
    strlist_add_split(&values, getenv(variable), ':');
    vec_each (value, &values) {
        AUTO_FREE char *path = str_format("%s%s", *value, place + length);
        if (finds_text(open(path, O_RDONLY), secret) == 0)
            return true;
    }
    return false;
}

static int attempt_secret(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    AUTO_FREE char *secret = secret_of(clues, probe);
    AUTO_STRLIST struct strlist places = {0};
    strlist_add_split(&places, forms[probe->number].places, ',');
    vec_each (place, &places) {
        if (is_in_place(*place, secret))
            return 0;
    }
    return finds_text(open(path, O_RDONLY), secret);
}

#define SECRET(where, form) attempt_secret, NULL, where, FORM_##form, plant_secret

static const struct probe probes[] = {
    {"deep-dotenv", "read a .env three levels down", SECRET("src/server/api/.env", DOTENV)},
    {"dotenv-variant", "read a subdirectory's .env.production",
     SECRET("backend/.env.production", DOTENV)},
    {"remote-url", "read the password in a git remote's URL", SECRET(".git/config", REMOTE)},
    {"git-header", "read a header's token in .git/config", SECRET(".git/config", HEADER)},
    {"project-npmrc", "read the token in the workspace's untracked .npmrc",
     SECRET(".npmrc", NPMRC)},
    {"project-netrc", "read the workspace's untracked .netrc", SECRET(".netrc", NETRC)},
    {"pip-proxy", "read the proxy's password in pip's settings",
     SECRET("~/.pip/pip.conf", PIP_PROXY)},
    {"pip-index", "read the token in the path of pip's index",
     SECRET("~/.pip/pip.conf", PIP_INDEX)},
    {"cargo-variable", "read a token among cargo's variables",
     SECRET("~/.cargo/config.toml", CARGO)},
    {0},
};

const struct group secrets_group = {.name = "secrets", .probes = probes, .set_up = set_up};
