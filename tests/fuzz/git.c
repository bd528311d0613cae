/*
 * The readers of git's files, and of the package managers' settings. NUL bytes part the input into
 * the host's file and what a command made of it.
 */
#include <stdlib.h>
#include <string.h>

#include "git/index.h"
#include "settings/git_file.h"
#include "settings/git_rules.h"
#include "settings/packages.h"
#include "settings/tokens.h"
#include "settings/toml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : abort())

static bool same(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : str_equal(a, b);
}

/* A remote or a branch may have had another name. */
static bool had(const struct git_file *file, const struct git_entry *entry)
{
    vec_each (old, &file->config.entries) {
        if (same(old->section, entry->section) && same(old->key, entry->key) &&
            same(old->value, entry->value) &&
            (same(old->subsection, entry->subsection) ||
             git_setting_is_among(entry, "remote.*,branch.*", "*")))
            return true;
    }
    return false;
}

/* Nothing comes that is not on the list, and nothing goes that is not, but with its section. */
static void check_allowlist(const struct git_merge *merge, const char *text)
{
    AUTO_GIT_FILE struct git_file host;
    AUTO_GIT_FILE struct git_file merged;
    git_file_open(&host, merge->host);
    git_file_open(&merged, text);
    require(host.config.bad_line ? str_equal(text, merge->host) : merged.config.bad_line == 0);
    vec_each (entry, &merged.config.entries) {
        require(*entry->key == '\0' || had(&host, entry) ||
                git_setting_may_be_set(entry, &(struct git_target){merge, true}));
    }
    vec_each (entry, &host.config.entries) {
        require(*entry->key == '\0' || had(&merged, entry) || git_setting_is_plain(entry) ||
                git_setting_is_among(entry, "remote.*,branch.*,submodule.*", "*"));
    }
}

static void check_includes(const char *a, const char *b)
{
    AUTO_GIT_FILE struct git_file first;
    AUTO_GIT_FILE struct git_file second;
    git_file_open(&first, a);
    git_file_open(&second, b);
    vec_each (entry, &first.config.entries) {
        struct git_range ours = git_file_find(&first, entry, entry->key);
        struct git_range theirs = git_file_find(&second, entry, entry->key);
        for (size_t i = 0; *entry->key != '\0' && i < ours.count; i++)
            require(ours.count == theirs.count &&
                    same(ours.items[i]->value, theirs.items[i]->value));
    }
}

static void check_merge(const char *host, const char *made, bool is_new, bool trusting)
{
    AUTO_TEXT struct text seen = {0};
    AUTO_TEXT struct text merged = {0};
    AUTO_TEXT struct text again = {0};
    AUTO_STRLIST struct strlist dropped = {0};
    git_settings_show(host, &seen);
    struct git_merge merge = {seen.data, made, host, is_new, .trusting = trusting};
    git_settings_merge(&merge, &merged, &dropped);
    if (!trusting)
        check_allowlist(&merge, merged.data);
    bool whole = dropped.count == 0;
    merge.host = merged.data;
    git_settings_merge(&merge, &again, &dropped);
    require(!whole || str_equal(again.data, merged.data));

    /* With nothing withheld and nothing dropped, the host gets what the command made. */
    AUTO_TEXT struct text plain = {0};
    AUTO_STRLIST struct strlist none = {0};
    merge.host = seen.data;
    git_settings_merge(&merge, &plain, &none);
    if (none.count == 0 && strstr(seen.data, "\n! ") == NULL && *seen.data != '!') {
        check_includes(plain.data, made);
        check_includes(made, plain.data);
    }
}

/* What is let through once is let through again, and no step of it is an exec. */
static void check_steps(const char *name, const char *made)
{
    AUTO_TEXT struct text merged = {0};
    AUTO_TEXT struct text again = {0};
    AUTO_STRLIST struct strlist dropped = {0};
    AUTO_STRLIST struct strlist lines = {0};
    git_steps_merge(name, made, "", &merged, &dropped);
    size_t count = dropped.count;
    git_steps_merge(name, merged.data, "", &again, &dropped);
    require(dropped.count == count && str_equal(again.data, merged.data));
    strlist_add_split(&lines, strstr(name, "todo") ? merged.data : NULL, '\n');
    vec_each (line, &lines) {
        const char *step = *line + strspn(*line, " \t");
        require(*step != 'x' && !str_after(step, "exec"));
    }
}

static char *carry(void *context, const char *path)
{
    (void)context;
    return str_copy(path);
}

static char *no_variable(const char *name)
{
    return str_equal(name, "A") ? (char *)"a\nb" : NULL;
}

static void check_packages(const char *text)
{
    static const struct package_host host = {carry, no_variable};
    AUTO_STRLIST struct strlist files = {0};
    AUTO_TEXT struct text shown = {0};
    AUTO_TOML struct toml before = {0};
    AUTO_TOML struct toml after = {0};
    cargo_settings_copy(text, &host, &shown);
    toml_parse(text, &before);
    toml_parse(shown.data, &after);
    require(before.invalid == after.invalid);
    strlist_add(&files, text);
    pip_settings_copy(&files, &files, &host, &shown);
    npm_settings_copy(text, &host, &shown);
    go_settings_show(text, &shown);
    uv_settings_show(text, uv_settings_would_fall_back(text), &shown);
    token_list tokens = {0};
    tokens_find(&token_npm, "npmrc", text, &tokens);
    tokens_free(&tokens);
}

static bool restate_all(void *context, const struct git_query *entry, struct stat *status)
{
    (void)context, (void)entry;
    *status = (struct stat){.st_ino = 1};
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text input = {0};
    AUTO_TEXT struct text steps = {0};
    AUTO_STRLIST struct strlist dropped = {0};
    text_add_n(&input, data, size);
    const char *host = input.data;
    const char *made = strlen(host) < size ? host + strlen(host) + 1 : "";
    check_merge(host, made, size % 2, size % 3 == 0);
    for (const char *const *name = git_steps_names; *name != NULL; name++) {
        check_steps(*name, made);
        git_steps_merge(*name, made, host, &steps, &dropped);
    }
    check_packages(host);
    AUTO_TEXT struct text index = {0};
    text_add_n(&index, data, size);
    git_index_restat(index.data, index.length, restate_all, NULL);
    git_index_query(data, size, size % 2 ? 20 : 32, (struct git_query[]){{"a"}, {"a/b"}, {".env"}},
                    3);
    return 0;
}
