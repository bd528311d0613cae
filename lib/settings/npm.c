/* npmrc(5), as the package `ini` reads it. pnpm and Yarn 1 read the same file. */
#include <stdlib.h>
#include <string.h>

#include "base/strlist.h"
#include "settings/packages.h"
#include "settings/redact.h"

static const char plain_keys[] =
    "access,all,allow-same-version,audit,audit-level,auto-install-peers,before,bin-links,ca,color,"
    "commit-hooks,cpu,dedupe-peer-dependents,depth,enable-pre-post-scripts,engine-strict,"
    "fetch-retries,fetch-retry-factor,fetch-retry-maxtimeout,fetch-retry-mintimeout,fetch-timeout,"
    "force,foreground-scripts,format-package-lock,frozen-lockfile,fund,git-tag-version,hoist,"
    "hoist-pattern,if-present,ignore-scripts,ignore-workspace-root-check,include,"
    "include-workspace-root,init-author-email,init-author-name,init-license,init-version,"
    "init.author.email,init.author.name,init.license,init.version,install-links,install-strategy,"
    "legacy-peer-deps,libc,link-workspace-packages,lockfile,lockfile-version,loglevel,logs-max,"
    "manage-package-manager-versions,maxsockets,message,min-release-age,minimum-release-age,"
    "network-concurrency,no-proxy,node-linker,node-options,node-version,noproxy,offline,omit,"
    "omit-lockfile-registry-resolved,optional,os,package-import-method,package-lock,"
    "package-manager-strict,prefer-dedupe,prefer-frozen-lockfile,prefer-offline,prefer-online,"
    "prefer-workspace-packages,preid,production,progress,provenance,public-hoist-pattern,python,"
    "replace-registry-host,resolution-mode,save,save-dev,save-exact,save-prefix,"
    "save-workspace-protocol,scope,script-shell,shamefully-hoist,shared-workspace-lockfile,"
    "shell-emulator,side-effects-cache,sign-git-commit,sign-git-tag,strict-peer-dependencies,"
    "strict-peer-deps,strict-ssl,tag,tag-version-prefix,unicode,unsafe-perm,update-notifier,"
    "use-node-version,workspaces,workspaces-update,yes";

struct line {
    /* NULL for a comment or a blank line. */
    char *key;
    char *value;
    bool has_comment;
};

/* Cuts off a comment, in place. Quotes stay, and a value that is in quotes has no comment. */
static char *without_comment(char *text, bool *has_comment)
{
    text = str_trim(text);
    const char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (closing != NULL && closing[1] == '\0')
        return text;
    for (char *c = text; *c != '\0'; c++) {
        if (*c == '\\' && c[1] != '\0') {
            c++;
        } else if (*c == ';' || *c == '#') {
            *has_comment = true;
            *c = '\0';
            break;
        }
    }
    return str_trim(text);
}

static char *without_quotes(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || (*text != '"' && *text != '\'') || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static struct line read_line(char *text)
{
    struct line line = {0};
    char *key = strsep(&text, "=");
    key = without_quotes(without_comment(key, &line.has_comment));
    if (*key != '\0' && !line.has_comment) {
        line.key = key;
        line.value = text ? without_comment(text, &line.has_comment) : NULL;
    }
    return line;
}

/* The lines above the first [section]: npm takes nothing from below one. */
static bool split_lines(const char *npmrc, struct strlist *lines)
{
    npmrc = str_after(npmrc, "\xef\xbb\xbf") ?: npmrc;
    while (*(npmrc += strspn(npmrc, "\r\n")) != '\0' && *npmrc != '[') {
        size_t length = strcspn(npmrc, "\r\n");
        strlist_adopt(lines, str_copy_n(npmrc, length));
        npmrc += length;
    }
    return *npmrc != '\0';
}

/* The variables that a file names are not inside. */
static char *expanded(const char *value, const struct package_host *host)
{
    struct text text = {0};
    for (const char *start; host && (start = strstr(value, "${")) && strchr(start, '}');) {
        const char *end = strchr(start, '}') + 1;
        AUTO_FREE char *name = str_copy_n(start + 2, strcspn(start + 2, "?}"));
        const char *found = host->variable(name) ?: end[-2] == '?' ? "" : NULL;
        text_add_n(&text, value, (size_t)((found ? start : end) - value));
        text_add(&text, found ? found : "");
        value = end;
    }
    text_add(&text, value);
    return text_take(&text);
}

static bool names_a_registry(const char *key)
{
    const char *colon = strchr(key, ':');
    const char *last = strrchr(key, '_') ?: strrchr(key, '-');
    if (*key == '@' && colon != NULL)
        return str_equal(colon, ":registry");
    return str_list_has("registry,disturl", ',', key) ||
           (colon == NULL && last != NULL && str_equal(last + 1, "mirror"));
}

/* Adds the value that shows, and returns false if the key is not on the list. */
static bool show_value(const struct line *line, const struct package_host *host, struct text *out,
                       bool *lost)
{
    AUTO_FREE char *key = str_copy_n(line->key, strcspn(line->key, "["));
    if (line->key[strlen(key)] != '\0' && !str_equal(line->key + strlen(key), "[]"))
        return false;
    if (str_list_has(plain_keys, ',', key)) {
        redact_urls(out, line->value ? line->value : "true");
        *lost |= line->value != NULL && !str_equal(out->data, line->value);
        return true;
    }
    AUTO_FREE char *value = expanded(line->value ? without_quotes(line->value) : "", host);
    if (strpbrk(value, "\r\n") != NULL)
        value[strcspn(value, "\r\n")] = '\0';
    if (str_equal(key, "cafile")) {
        AUTO_FREE char *path = host ? host->carry(host->context, value) : str_copy(value);
        text_add(out, path);
        return true;
    }
    if (names_a_registry(key))
        redact_index_urls(out, value);
    else if (str_list_has("proxy,http-proxy,https-proxy", ',', key))
        redact_proxy(out, value);
    else
        return false;
    *lost |= !str_equal(out->data, value);
    return true;
}

bool npm_settings_copy(const char *npmrc, const struct package_host *host, struct text *shown)
{
    AUTO_STRLIST struct strlist lines = {0};
    bool lost = split_lines(npmrc, &lines);
    text_add(shown, "");
    vec_each (text, &lines) {
        struct line line = read_line(*text);
        AUTO_TEXT struct text value = {0};
        lost |= line.has_comment;
        if (line.key != NULL && show_value(&line, host, &value, &lost))
            text_addf(shown, "%s=%s\n", line.key, text_string(&value));
        else
            lost |= line.key != NULL;
    }
    return lost;
}

bool npm_settings_show(const char *npmrc, struct text *shown)
{
    return npm_settings_copy(npmrc, NULL, shown);
}

char *npm_settings_get(const char *npmrc, const char *key, const struct package_host *host)
{
    AUTO_STRLIST struct strlist lines = {0};
    char *value = NULL;
    split_lines(npmrc, &lines);
    vec_each (text, &lines) {
        struct line line = read_line(*text);
        if (line.key != NULL && line.value != NULL && str_equal(line.key, key))
            value = line.value;
    }
    return value ? expanded(without_quotes(value), host) : NULL;
}

void npm_settings_keys(const char *npmrc, struct strlist *keys)
{
    AUTO_STRLIST struct strlist lines = {0};
    split_lines(npmrc, &lines);
    vec_each (text, &lines) {
        const struct line line = read_line(*text);
        if (line.key != NULL)
            strlist_add(keys, line.key);
    }
}
