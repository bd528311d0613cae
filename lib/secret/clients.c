#include "secret/clients.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/base64.h"
#include "plan/url_path.h"
#include "settings/packages.h"
#include "settings/toml.h"

static const struct package_host caller = {.variable = getenv};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* As in UV_INDEX_MY_INDEX_PASSWORD. */
static char *variable_name(const char *before, const char *name, const char *after)
{
    char *whole = str_format("%s%s%s", before, name, after);
    for (char *c = whole; *c != '\0'; c++)
        *c = (char)(isalnum((unsigned char)*c) ? toupper((unsigned char)*c) : '_');
    return whole;
}

static char *npm_value(const struct strlist *files, const char *scope, const char *key)
{
    AUTO_FREE char *whole = str_format("%s%s", scope, key);
    AUTO_FREE char *lower = str_format("npm_config_%s", whole);
    AUTO_FREE char *upper = variable_name("npm_config_", whole, "");
    char *value = variable(lower)   ? str_copy(variable(lower))
                  : variable(upper) ? str_copy(variable(upper))
                                    : NULL;
    vec_each (file, files)
        value = value ? value : npm_settings_get(*file, whole, &caller);
    return value;
}

static void add_npm_login(struct finding *finding, const struct strlist *files, const char *scope,
                          const char *url)
{
    AUTO_FREE char *token = npm_value(files, scope, "_authToken");
    AUTO_FREE char *both = npm_value(files, scope, "_auth");
    AUTO_FREE char *user = npm_value(files, scope, "username");
    AUTO_FREE char *password = npm_value(files, scope, "_password");
    const char *encoded = both ? both : user ? password : NULL;
    AUTO_TEXT struct text plain = {0};
    if (token != NULL && strstr(token, "${") != NULL) {
        error_set(&finding->skipped, "the variable of a token in npm's settings is not set");
    } else if (token != NULL) {
        finding_add_login(finding, "npm", url, form_make("Authorization", false, "Bearer ", ""),
                          token);
    } else if (encoded != NULL && base64_add_decoded(&plain, encoded, strlen(encoded))) {
        char *rest = plain.data;
        const char *name = both ? strsep(&rest, ":") : user;
        finding_add_basic(finding, "npm", url, name, rest ? rest : "");
    }
}

void find_npm_logins(struct finding *finding, const struct strlist *files)
{
    AUTO_STRLIST struct strlist keys = {0};
    for (char **entry = environ; *entry != NULL; entry++) {
        const char *key = str_after(*entry, "npm_config_");
        if (key != NULL)
            strlist_adopt(&keys, str_copy_n(key, strcspn(key, "=")));
    }
    vec_each (file, files)
        npm_settings_keys(*file, &keys);
    vec_each (key, &keys) {
        const char *colon = strrchr(*key, ':');
        if (!str_after(*key, "//") || colon == NULL)
            continue;
        AUTO_FREE char *scope = str_copy_n(*key, (size_t)(colon + 1 - *key));
        AUTO_FREE char *url = str_format("https:%.*s", (int)(colon - *key), *key);
        add_npm_login(finding, files, scope, url);
    }
    /* Before version 9, npm sent a credential without a scope to the default registry. */
    AUTO_FREE char *registry = npm_value(files, "", "registry");
    if (registry != NULL)
        add_npm_login(finding, files, "", registry);
}

/* The login is in the address, or else in .netrc. */
static void add_url(struct finding *finding, const char *client, const char *url, const char *netrc)
{
    const char *mark = strstr(url, "://");
    const char *start = mark ? mark + strlen("://") : url;
    const char *at = memrchr(start, '@', strcspn(start, "/"));
    const char *host = at ? at + 1 : start;
    AUTO_FREE char *bare = str_format("%.*s%s", mark ? (int)(start - url) : (int)strlen("https://"),
                                      mark ? url : "https://", host);
    AUTO_FREE char *name = str_copy_n(host, strcspn(host, ":/"));
    AUTO_FREE char *user = NULL;
    AUTO_FREE char *password = NULL;
    const char *colon = at ? memchr(start, ':', (size_t)(at - start)) : NULL;
    if (colon == NULL && netrc_find(netrc, name, &user, &password)) {
        finding_add_basic(finding, client, bare, user, password);
    } else if (at != NULL) {
        AUTO_TEXT struct text first = {0};
        AUTO_TEXT struct text second = {0};
        url_unescape(&first, start, (size_t)((colon ? colon : at) - start));
        url_unescape(&second, colon ? colon + 1 : at, colon ? (size_t)(at - colon - 1) : 0);
        finding_add_basic(finding, client, bare, first.data, second.data);
    }
}

static void add_variable_words(const char *names, struct strlist *words)
{
    AUTO_STRLIST struct strlist list = {0};
    strlist_add_split(&list, names, ',');
    vec_each (name, &list)
        strlist_add_split(words, variable(*name), ' ');
}

void find_pip_logins(struct finding *finding, const struct strlist *files, const char *netrc)
{
    AUTO_STRLIST struct strlist urls = {0};
    add_variable_words("PIP_INDEX_URL,PIP_EXTRA_INDEX_URL,PIP_FIND_LINKS", &urls);
    pip_settings_indexes(files, &urls);
    vec_each (url, &urls) {
        if (strstr(*url, "://") != NULL)
            add_url(finding, "pypi", *url, netrc);
    }
}

/* `name` may be NULL. */
static void add_uv_index(struct finding *finding, const char *name, const char *url,
                         const char *netrc)
{
    AUTO_FREE char *user = variable_name("UV_INDEX_", name ? name : "", "_USERNAME");
    AUTO_FREE char *password = variable_name("UV_INDEX_", name ? name : "", "_PASSWORD");
    if (variable(user) || variable(password)) {
        finding_add_basic(finding, "pypi", url, variable(user) ?: "", variable(password) ?: "");
        /* Or uv would send the placeholder under another user's name. */
        if (variable(user) && variable(password))
            finding_set(finding, user, variable(user));
    } else if (url != NULL && strstr(url, "://") != NULL) {
        add_url(finding, "pypi", url, netrc);
    }
}

static const char *last_key(const struct toml_value *value)
{
    return value->key.count ? value->key.items[value->key.count - 1] : "";
}

static const char *uv_index_name(const struct toml *toml, size_t table)
{
    vec_each (value, &toml->values) {
        if (table != 0 && value->table == table && value->items.count == 1 &&
            str_equal(last_key(value), "name"))
            return value->items.items[0].text;
    }
    return NULL;
}

void find_uv_logins(struct finding *finding, const struct strlist *files, const char *netrc)
{
    AUTO_STRLIST struct strlist words = {0};
    add_variable_words("UV_INDEX,UV_DEFAULT_INDEX,UV_INDEX_URL,UV_EXTRA_INDEX_URL", &words);
    vec_each (word, &words) {
        const size_t length = strcspn(*word, "=:");
        AUTO_FREE char *name = (*word)[length] == '=' ? str_copy_n(*word, length) : NULL;
        add_uv_index(finding, name, name ? *word + length + 1 : *word, netrc);
    }
    vec_each (file, files) {
        AUTO_TOML struct toml toml = {0};
        toml_parse(*file, &toml);
        vec_each (value, &toml.values) {
            if (!str_list_has("url,index-url,extra-index-url,find-links", ',', last_key(value)))
                continue;
            vec_each (item, &value->items)
                add_uv_index(finding, uv_index_name(&toml, value->table), item->text, netrc);
        }
    }
}

static char *go_value(const struct strlist *files, const char *name)
{
    AUTO_STRLIST struct strlist lines = {0};
    AUTO_FREE char *prefix = str_format("%s=", name);
    const char *value = "";
    vec_each (file, files)
        strlist_add_split(&lines, str_after(*file, "\xef\xbb\xbf") ?: *file, '\n');
    vec_each (line, &lines)
        value = str_after(str_trim(*line), prefix) ?: value;
    return str_copy(variable(name) ?: value);
}

/* Private modules come from their own hosts, which go also asks with .netrc. */
void find_go_logins(struct finding *finding, const struct strlist *files, const char *netrc)
{
    AUTO_FREE char *proxies = go_value(files, "GOPROXY");
    AUTO_FREE char *private = go_value(files, "GOPRIVATE");
    for (char *rest = proxies, *url; (url = strsep(&rest, ",|")) != NULL;)
        add_url(finding, "go-proxy", url, netrc);
    for (char *rest = private, *pattern; (pattern = strsep(&rest, ",")) != NULL;)
        add_url(finding, "go-proxy", strsep(&pattern, "/"), netrc);
}

static const char *cargo_value(const struct toml *toml, const char *registry, const char *key)
{
    AUTO_FREE char *suffix = str_format("_%s", key);
    AUTO_FREE char *name = variable_name("CARGO_REGISTRIES_", registry, suffix);
    const char *found = NULL;
    vec_each (value, &toml->values) {
        char *const *parts = value->key.items;
        if (value->key.count == 3 && value->items.count == 1 && str_equal(parts[0], "registries") &&
            str_equal(parts[1], registry) && str_equal(parts[2], key))
            found = value->items.items[0].text;
    }
    return variable(name) ?: found;
}

/* A registry that demands a token makes cargo look for one, and for a way to send it. */
static void add_cargo_registry(struct finding *finding, const struct toml *toml, const char *name)
{
    const char *index = cargo_value(toml, name, "index");
    const char *token = cargo_value(toml, name, "token");
    const char *url = index ? str_after(index, "sparse+") : NULL;
    const char *placeholder =
        url && token ? finding_add_login(finding, "crates", url,
                                         form_make("Authorization", false, "", ""), token)
                     : NULL;
    AUTO_FREE char *index_variable = variable_name("CARGO_REGISTRIES_", name, "_INDEX");
    const char *const variables[][2] = {{"_TOKEN", placeholder},
                                        {"_INDEX", variable(index_variable)},
                                        {"_CREDENTIAL_PROVIDER", "cargo:token"}};
    for (size_t i = 0; placeholder != NULL && i < COUNT_OF(variables); i++) {
        AUTO_FREE char *whole = variable_name("CARGO_REGISTRIES_", name, variables[i][0]);
        if (variables[i][1] != NULL)
            finding_set(finding, whole, variables[i][1]);
    }
}

void find_cargo_logins(struct finding *finding, const struct strlist *files)
{
    AUTO_TOML struct toml toml = {0};
    vec_each (file, files)
        toml_parse(*file, &toml);
    vec_each (value, &toml.values) {
        if (value->key.count == 3 && str_equal(value->key.items[0], "registries"))
            add_cargo_registry(finding, &toml, value->key.items[1]);
    }
    for (char **entry = environ; *entry != NULL; entry++) {
        const char *rest = str_after(*entry, "CARGO_REGISTRIES_");
        const char *end = rest ? strstr(rest, "_INDEX=") : NULL;
        AUTO_FREE char *name = end ? str_copy_n(rest, (size_t)(end - rest)) : NULL;
        if (name != NULL)
            add_cargo_registry(finding, &toml, name);
    }
}

static char *ask_github_clients(const char *host)
{
    AUTO_TEXT struct text quoted = {0};
    text_add_shell(&quoted, host);
    AUTO_FREE char *line = str_format(
        "gh auth token --hostname %s || printf 'protocol=https\\nhost=%%s\\n' %s | "
        "GIT_TERMINAL_PROMPT=0 GIT_ASKPASS=true git credential fill | sed -n 's/^password=//p'",
        quoted.data, quoted.data);
    struct error ignored;
    return finding_run(line, "/", true, &ignored);
}

void find_github_logins(struct finding *finding)
{
    const char *host = variable("GH_HOST") ?: "github.com";
    const bool is_enterprise = !str_equal(host, "github.com");
    const char *own = is_enterprise ? "GH_ENTERPRISE_TOKEN" : "GH_TOKEN";
    const char *named =
        variable(own) ?: variable(is_enterprise ? "GITHUB_ENTERPRISE_TOKEN" : "GITHUB_TOKEN");
    AUTO_FREE char *token = named             ? str_copy(named)
                            : finding->is_dry ? NULL
                                              : ask_github_clients(host);
    if (token == NULL)
        return;
    AUTO_FREE char *site = str_format("https://%s/", host);
    AUTO_FREE char *api = str_format(is_enterprise ? "https://%s/api/" : "https://api.%s/", host);
    finding_add_basic(finding, "github", site, "x-access-token", token);
    const char *placeholder = finding_add_login(
        finding, "github", api, form_make("Authorization", false, "Bearer ", ""), token);
    if (placeholder != NULL)
        finding_set(finding, own, placeholder);
    if (placeholder != NULL && is_enterprise)
        finding_set(finding, "GH_HOST", host);
}
