/* Where pip, uv, npm, cargo and go look for their settings, and where the copies go. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "settings/packages.h"
#include "settings/redact.h"
#include "workspace/settings_copier.h"

/* npm and pip fail, npm in silence, when they cannot read the CA bundle that they are told of. */
static char *carry(void *copier, const char *path)
{
    return copier_carry(copier, path, true);
}

#define HOST(copier) (&(struct package_host){carry, getenv, copier})

/* The path in the first of two variables that is set, or NULL. */
static char *named_by(const struct copier *copier, const char *variable, const char *other)
{
    const char *value = getenv(variable) ?: other ? getenv(other) : NULL;
    if (value == NULL || *value == '\0')
        return NULL;
    struct error ignored;
    return copier_absolute(copier, value) ?: path_absolute(value, &ignored);
}

static bool add_file(struct copier *copier, const char *path, struct strlist *files)
{
    AUTO_TEXT struct text text = {0};
    bool found = copier_read(copier, path, &text);
    if (found)
        strlist_add(files, text.data);
    return found;
}

void copy_pip_settings(struct copier *copier)
{
    AUTO_FREE char *user = copier_place(copier, "XDG_CONFIG_HOME", ".config", "pip/pip.conf");
    AUTO_FREE char *legacy = copier_place(copier, NULL, ".pip", "pip.conf");
    AUTO_FREE char *named = named_by(copier, "PIP_CONFIG_FILE", NULL);
    if (copier_made(copier, user))
        return;
    AUTO_STRLIST struct strlist directories = {0};
    AUTO_STRLIST struct strlist files = {0};
    strlist_add_split(&directories, getenv("XDG_CONFIG_DIRS") ?: "/etc/xdg", ':');
    vec_each (directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, "pip/pip.conf");
        add_file(copier, *path == '/' ? path : NULL, &files);
    }
    add_file(copier, "/etc/pip.conf", &files);
    if (named != NULL && str_equal(named, "/dev/null")) {
        strlist_free(&files);
        files = (struct strlist){0};
    } else if (!add_file(copier, named, &files)) {
        add_file(copier, legacy, &files);
        add_file(copier, user, &files);
    }

    AUTO_TEXT struct text shown = {0};
    if (files.count > 0 || getenv("PIP_INDEX_URL") != NULL || getenv("PIP_EXTRA_INDEX_URL") != NULL)
        pip_settings_copy(&files, &copier->plan->variables, HOST(copier), &shown);
    copier_store(copier, "config/pip/pip.conf", &shown);
    copier_store(copier, "etc/pip/pip.conf", &(struct text){0});
}

/* The command's NAME=VALUE, or NULL. */
static const char *entry_inside(const struct copier *copier, const char *name)
{
    vec_each (entry, &copier->plan->variables) {
        const char *rest = str_after(*entry, name);
        if (rest != NULL && *rest == '=')
            return *entry;
    }
    return NULL;
}

static bool lost_its_token(const struct copier *copier, const char *name)
{
    const char *outside = getenv(name);
    const char *inside = outside ? entry_inside(copier, name) : NULL;
    if (inside == NULL || !redact_changes_index(outside))
        return false;
    AUTO_TEXT struct text redacted = {0};
    redact_index_urls(&redacted, outside);
    return str_equal(inside + strlen(name) + 1, redacted.data);
}

static void read_system_uv(struct copier *copier, struct text *text)
{
    AUTO_STRLIST struct strlist directories = {0};
    strlist_add_split(&directories, getenv("XDG_CONFIG_DIRS") ?: "/etc/xdg", ':');
    strlist_add(&directories, "/etc");
    vec_each (directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, "uv/uv.toml");
        if (*path == '/' && copier_read(copier, path, text))
            return;
    }
}

static void store_uv(struct copier *copier, const struct text *toml, bool forbids_indexes,
                     const char *to)
{
    AUTO_TEXT struct text shown = {0};
    uv_settings_show(text_string(toml), forbids_indexes, &shown);
    copier_store(copier, to, &shown);
}

/* A named file stands in for all the others, the project's too, and so must its copy. */
static void name_uv_copy(struct copier *copier, const struct text *toml, bool forbids_indexes,
                         const char *original)
{
    AUTO_FREE char *to = copier_name("uv", original);
    AUTO_TEXT struct text shown = {0};
    text_add(&shown, "\n");
    uv_settings_show(text_string(toml), forbids_indexes, &shown);
    copier_store(copier, to, &shown);
    if (entry_inside(copier, "UV_CONFIG_FILE") == NULL)
        strlist_adopt(&copier->plan->variables,
                      str_format("UV_CONFIG_FILE=%s/%s", copier->scratch, to));
}

void copy_uv_settings(struct copier *copier)
{
    AUTO_FREE char *path = copier_place(copier, "XDG_CONFIG_HOME", ".config", "uv/uv.toml");
    AUTO_FREE char *named = named_by(copier, "UV_CONFIG_FILE", NULL);
    if (named == NULL && copier_made(copier, path))
        return;
    AUTO_TEXT struct text user = {0};
    AUTO_TEXT struct text system = {0};
    const bool found = copier_read(copier, named ? named : path, &user);
    if (named == NULL)
        read_system_uv(copier, &system);
    else if (!found)
        text_add(&user, "[ uv cannot read the original of this file either\n");
    const bool variable_lost =
        lost_its_token(copier, "UV_INDEX") || lost_its_token(copier, "UV_EXTRA_INDEX_URL");
    const bool forbids_indexes = variable_lost || uv_settings_would_fall_back(text_string(&user)) ||
                                 uv_settings_would_fall_back(text_string(&system));
    /* Under UV_NO_CONFIG, uv still reads a file that is named. */
    if (named != NULL || (variable_lost && getenv("UV_NO_CONFIG") != NULL)) {
        name_uv_copy(copier, &user, forbids_indexes, named ? named : "");
        return;
    }
    store_uv(copier, &user, forbids_indexes, "config/uv/uv.toml");
    store_uv(copier, &system, false, "etc/uv/uv.toml");
}

static char *npm_path(struct copier *copier, const char *npmrc, const char *key,
                      const char *variable)
{
    AUTO_FREE char *lower = str_format("npm_config_%s", key);
    AUTO_FREE char *value = npm_settings_get(npmrc, key, HOST(copier));
    return named_by(copier, lower, variable) ?: value ? copier_absolute(copier, value) : NULL;
}

static char *global_npmrc(struct copier *copier, const char *npmrc)
{
    char *named = npm_path(copier, npmrc, "globalconfig", "NPM_CONFIG_GLOBALCONFIG");
    if (named != NULL)
        return named;
    AUTO_FREE char *node = copier_prefix_of("node");
    AUTO_FREE char *prefix = npm_path(copier, npmrc, "prefix", "NPM_CONFIG_PREFIX");
    AUTO_TEXT struct text text = {0};
    /* Distributions build their npm with this path. */
    if ((node == NULL || str_equal(node, "/usr")) && copier_read(copier, "/etc/npmrc", &text))
        return str_copy("/etc/npmrc");
    return prefix || node ? path_join(prefix ? prefix : node, "etc/npmrc") : NULL;
}

static void store_npmrc(struct copier *copier, const struct text *npmrc, const char *to)
{
    AUTO_TEXT struct text shown = {0};
    npm_settings_copy(text_string(npmrc), HOST(copier), &shown);
    copier_store(copier, to, &shown);
}

void copy_npm_settings(struct copier *copier)
{
    AUTO_FREE char *path = named_by(copier, "npm_config_userconfig", "NPM_CONFIG_USERCONFIG")
                               ?: copier_place(copier, NULL, "", ".npmrc");
    if (copier_made(copier, path))
        return;
    AUTO_TEXT struct text user = {0};
    AUTO_TEXT struct text global = {0};
    copier_read(copier, path, &user);
    AUTO_FREE char *global_path = global_npmrc(copier, text_string(&user));
    copier_read(copier, global_path, &global);
    store_npmrc(copier, &user, "config/npmrc");
    /* An image has a home of its own, and only this file comes in. */
    if (copier->plan->places.image != NULL)
        text_addf(&global, "\n%s", text_string(&user));
    store_npmrc(copier, &global, "etc/npmrc");
}

void copy_cargo_settings(struct copier *copier)
{
    AUTO_FREE char *old = copier_place(copier, "CARGO_HOME", ".cargo", "config");
    AUTO_FREE char *new = copier_place(copier, "CARGO_HOME", ".cargo", "config.toml");
    if (copier_made(copier, new))
        return;
    AUTO_TEXT struct text text = {0};
    AUTO_TEXT struct text shown = {0};
    const char *path = copier_read(copier, old, &text)   ? old
                       : copier_read(copier, new, &text) ? new
                                                         : NULL;
    /* cargo also reads .cargo in every directory above the project. */
    if (path != NULL && !cargo_settings_copy(text.data, HOST(copier), &shown) &&
        copier->harmless != NULL)
        strlist_add(copier->harmless, path);
    copier_store(copier, "cargo/config.toml", &shown);
    /* cargo prefers this name, under which an earlier command may have left a file. */
    copier_store(copier, "cargo/config", &(struct text){0});
}

void copy_go_settings(struct copier *copier)
{
    AUTO_FREE char *path = named_by(copier, "GOENV", NULL)
                               ?: copier_place(copier, "XDG_CONFIG_HOME", ".config", "go/env");
    if (copier_made(copier, path))
        return;
    AUTO_TEXT struct text text = {0};
    AUTO_TEXT struct text shown = {0};
    if (copier_read(copier, path, &text))
        go_settings_show(text.data, &shown);
    copier_store(copier, "config/go/env", &shown);
}

void copy_mise_settings(struct copier *copier)
{
    AUTO_FREE char *path =
        named_by(copier, "MISE_GLOBAL_CONFIG_FILE", NULL)
            ?: copier_place(copier, "XDG_CONFIG_HOME", ".config", "mise/config.toml");
    if (copier_made(copier, path))
        return;
    AUTO_TEXT struct text text = {0};
    AUTO_TEXT struct text shown = {0};
    if (copier_read(copier, path, &text))
        mise_settings_show(text.data, &shown);
    copier_store(copier, "config/mise/config.toml", &shown);
}
