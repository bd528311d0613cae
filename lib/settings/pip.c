/* pip.conf, as Python's configparser reads it: a value goes on over lines indented further. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "settings/packages.h"
#include "settings/redact.h"

static const char sections[] = "DEFAULT,global,install,download,wheel,list,freeze,uninstall,show,"
                               "check,index,inspect,lock,cache,search";

static const char plain_keys[] =
    "break-system-packages,compile,constraint,default-timeout,disable-pip-version-check,format,"
    "ignore-installed,ignore-requires-python,no-binary,no-build-isolation,no-cache-dir,no-color,"
    "no-compile,no-dependencies,no-deps,no-index,no-input,no-python-version-warning,"
    "no-warn-script-location,only-binary,pre,prefer-binary,progress-bar,quiet,require-hashes,"
    "require-venv,require-virtualenv,resume-retries,retries,root-user-action,timeout,trusted-host,"
    "upgrade,upgrade-strategy,uploaded-prior-to,use-deprecated,use-feature,use-pep517,user,verbose";

/* pip prints this as a location that it ignores, just before it finds no package. */
#define REASON "cordon-withheld-the-token-of-an-index-so-pip-may-use-none"

struct pip_option {
    char *section;
    char *key;
    /* Its lines, with spaces between them. */
    struct text value;
};

struct options {
    VEC(struct pip_option) list;
    bool lost;
    bool invalid;
};

static void options_free(struct options *options)
{
    vec_each (option, &options->list) {
        free(option->section);
        free(option->key);
        text_free(&option->value);
    }
    free(options->list.items);
}

static bool names_indexes(const char *key)
{
    return str_list_has("index-url,pypi-url,extra-index-url,find-links,index", ',', key);
}

/* The emptied value of an option that is on the list, or NULL. */
static struct text *start_option(struct options *options, const char *section, char *key)
{
    for (char *c = key; *c != '\0'; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    key += str_after(key, "--") ? 2 : 0;
    if (!str_list_has(sections, ',', section) ||
        !(names_indexes(key) || str_list_has("cert,proxy", ',', key) ||
          str_list_has(plain_keys, ',', key))) {
        options->lost = true;
        return NULL;
    }
    vec_each (option, &options->list) {
        if (str_equal(option->section, section) && str_equal(option->key, key)) {
            text_truncate(&option->value, 0);
            return &option->value;
        }
    }
    vec_push(&options->list, (struct pip_option){str_copy(section), str_copy(key)});
    return &options->list.items[options->list.count - 1].value;
}

static void read_options(const char *file, struct options *options)
{
    AUTO_FREE char *copy = str_copy(str_after(file, "\xef\xbb\xbf") ?: file);
    const char *section = NULL;
    struct text *value = NULL;
    /* Of the line that started the last option. */
    size_t indent = SIZE_MAX;
    for (char *rest = copy, *whole; (whole = strsep(&rest, "\r\n")) != NULL;) {
        char *line = str_trim(whole);
        options->lost |= *line == '#' || *line == ';';
        if (*line == '\0' || *line == '#' || *line == ';')
            continue;
        if ((size_t)(line - whole) > indent) {
            if (value != NULL)
                text_addf(value, "%s%s", value->length ? " " : "", line);
        } else if (*line == '[' && strchr(line, ']') != NULL) {
            *strrchr(line, ']') = '\0';
            section = line + 1;
            indent = SIZE_MAX;
        } else if (section != NULL && strpbrk(line, "=:") != NULL) {
            indent = (size_t)(line - whole);
            char *key = strsep(&line, "=:");
            if ((value = start_option(options, section, str_trim(key))) != NULL)
                text_add(value, str_trim(line));
        } else {
            options->invalid = true;
        }
    }
}

static void show_value(const struct pip_option *option, const struct package_host *host,
                       struct text *out)
{
    const char *value = text_string(&option->value);
    if (names_indexes(option->key)) {
        redact_index_urls(out, value);
    } else if (str_equal(option->key, "proxy")) {
        redact_proxy(out, value);
    } else if (str_equal(option->key, "cert")) {
        AUTO_FREE char *path = host->carry(host->context, value);
        text_add(out, path);
    } else {
        redact_urls(out, value);
    }
}

/* Whether the command has the option, and whether it has it without its token. */
static bool has_option(const struct options *options, const char *key, const char *variable,
                       const struct strlist *inside, const struct package_host *host, bool *lost)
{
    AUTO_FREE char *prefix = str_format("%s=", variable);
    vec_each (entry, inside) {
        const char *value = str_after(*entry, prefix);
        const char *outside = host->variable(variable);
        if (value != NULL && *value != '\0') {
            *lost |= outside != NULL && !str_equal(outside, value) && redact_changes_index(outside);
            return true;
        }
    }
    bool found = false;
    vec_each (option, &options->list) {
        if (str_equal(option->key, key) && option->value.length > 0) {
            *lost |= redact_changes_index(option->value.data);
            found = true;
        }
    }
    return found;
}

/* pip passes over an index that refuses it, and takes a package of that name from any other. */
static bool would_fall_back(const struct options *options, const struct strlist *inside,
                            const struct package_host *host)
{
    bool lost = false;
    bool links_lost = false;
    has_option(options, "index-url", "PIP_INDEX_URL", inside, host, &lost);
    has_option(options, "find-links", "PIP_FIND_LINKS", inside, host, &links_lost);
    bool several =
        has_option(options, "extra-index-url", "PIP_EXTRA_INDEX_URL", inside, host, &lost);
    return links_lost || (lost && several);
}

static void forbid_indexes(struct options *options)
{
    text_add(start_option(options, "global", (char[]){"no-index"}), "true");
    bool has_links = false;
    vec_each (option, &options->list) {
        if (str_equal(option->key, "no-index")) {
            text_truncate(&option->value, 0);
            text_add(&option->value, "true");
        } else if (str_equal(option->key, "find-links")) {
            text_add(&option->value, " " REASON);
            has_links |= str_equal(option->section, "global");
        }
    }
    if (!has_links)
        text_add(start_option(options, "global", (char[]){"find-links"}), REASON);
}

bool pip_settings_copy(const struct strlist *files, const struct strlist *inside,
                       const struct package_host *host, struct text *shown)
{
    __attribute__((cleanup(options_free))) struct options options = {0};
    AUTO_STRLIST struct strlist names = {0};
    vec_each (file, files)
        read_options(*file, &options);
    if (would_fall_back(&options, inside, host))
        forbid_indexes(&options);
    text_add(shown, options.invalid ? "pip cannot read the original of this file either\n" : "");
    strlist_add_split(&names, sections, ',');
    vec_each (name, &names) {
        bool has_header = false;
        vec_each (option, &options.list) {
            if (!str_equal(option->section, *name))
                continue;
            AUTO_TEXT struct text value = {0};
            show_value(option, host, &value);
            if (!has_header)
                text_addf(shown, "[%s]\n", *name);
            has_header = true;
            text_addf(shown, "%s = %s\n", option->key, value.data);
            options.lost |= !str_equal(option->key, "cert") &&
                            !str_equal(value.data, text_string(&option->value));
        }
    }
    return options.lost || options.invalid;
}

void pip_settings_indexes(const struct strlist *files, struct strlist *urls)
{
    __attribute__((cleanup(options_free))) struct options options = {0};
    vec_each (file, files)
        read_options(*file, &options);
    vec_each (option, &options.list) {
        if (names_indexes(option->key))
            strlist_add_split(urls, option->value.data, ' ');
    }
}
