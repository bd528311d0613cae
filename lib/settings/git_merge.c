/*
 * The merge of a command's changes into the host's configuration. Renamed remotes and branches are
 * followed first. After that each key is one change, with all its values, taken or dropped whole.
 */
#include <stdlib.h>
#include <string.h>

#include "settings/git_file.h"
#include "settings/git_rules.h"
#include "settings/redact.h"

/* Values are compared in pairs. No setting that git makes has nearly as many. */
enum {
    MOST_VALUES = 2000
};

struct merging {
    const struct git_merge *merge;
    struct git_file *seen;
    struct git_file *made;
    struct git_file *host;
    struct strlist *dropped;
};

static bool same_value(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : str_equal(a, b);
}

static bool has_value(struct git_range range, const char *value)
{
    vec_each (entry, &range) {
        if (same_value((*entry)->value, value))
            return true;
    }
    return false;
}

/* How many values the two have in common at their start. */
static size_t common_start(struct git_range a, struct git_range b)
{
    size_t count = 0;
    while (count < a.count && count < b.count &&
           str_equal(a.items[count]->key, b.items[count]->key) &&
           same_value(a.items[count]->value, b.items[count]->value))
        count++;
    return count;
}

static bool same_values(struct git_range a, struct git_range b)
{
    return a.count == b.count && common_start(a, b) == a.count;
}

/* Whether the host's setting is, or is shown as, this value. */
static bool looks_like(const struct git_entry *entry, const char *value)
{
    if (entry->value == NULL || value == NULL || str_equal(entry->value, value))
        return same_value(entry->value, value);
    AUTO_TEXT struct text shown = {0};
    redact_urls(&shown, entry->value);
    return str_equal(text_string(&shown), value);
}

static bool looks_like_any(const struct git_entry *entry, struct git_range range)
{
    vec_each (other, &range) {
        if (looks_like(entry, (*other)->value))
            return true;
    }
    return false;
}

static bool is_in(const struct git_entry *entry, const char *section)
{
    return entry->subsection != NULL && str_equal(entry->section, section);
}

/* What a section is known by under a new name: a remote's addresses, or all of a branch's. */
static struct git_range marks(const struct git_file *file, const struct git_entry *header)
{
    return git_file_find(file, header, is_in(header, "remote") ? "url" : NULL);
}

static bool has_settings(const struct git_file *file, const struct git_entry *like)
{
    return git_file_find(file, like, NULL).count > 0;
}

/* The section of `seen` that the command renamed to this new one, or NULL. */
static const struct git_entry *renamed_from(const struct merging *self, const struct git_entry *to)
{
    struct git_range wanted = marks(self->made, to);
    if (wanted.count == 0 || has_settings(self->seen, to) || !git_subsection_is_plain(to))
        return NULL;
    vec_each (from, &self->seen->config.entries) {
        if (*from->key == '\0' && is_in(from, to->section) &&
            same_values(marks(self->seen, from), wanted) &&
            (is_in(to, "remote") ? !same_values(marks(self->made, from), wanted)
                                 : !has_settings(self->made, from)))
            return from;
    }
    return NULL;
}

/* A rename takes along what the command could not see, such as the token in an address. */
static void follow_renames(const struct merging *self)
{
    vec_each (to, &self->made->config.entries) {
        if (*to->key != '\0' || !(is_in(to, "remote") || is_in(to, "branch")))
            continue;
        const struct git_entry *from = renamed_from(self, to);
        if (from == NULL || has_settings(self->host, to) || !has_settings(self->host, from))
            continue;
        git_file_rename(self->host, from, to->subsection);
        git_file_rename(self->seen, from, to->subsection);
    }
}

static void name_one(const struct merging *self, const char *option, const struct git_entry *entry,
                     const char *value)
{
    struct text line = {0};
    AUTO_FREE char *name = git_entry_name(entry);
    text_addf(&line, "%s%s", option, *name == '-' ? "-- " : "");
    text_add_shell(&line, name);
    if (value != NULL) {
        text_add(&line, " ");
        text_add_shell(&line, value);
    }
    strlist_adopt(self->dropped, text_take(&line));
}

static void name_dropped(const struct merging *self, const struct git_entry *like)
{
    struct git_range old = git_file_find(self->seen, like, like->key);
    struct git_range new = git_file_find(self->made, like, like->key);
    if (new.count == 0)
        name_one(self, "--unset-all ", like, NULL);
    size_t first = common_start(old, new) == old.count ? old.count : 0;
    for (size_t i = first; i < new.count; i++) {
        const char *option = i > 0 ? "--add " : old.count > 1 ? "--replace-all " : "";
        name_one(self, option, like, new.items[i]->value ? new.items[i]->value : "true");
    }
}

/* Settings that the host has for a remote without an address would go to the new one. */
static bool is_new_remote(const struct git_file *host, const struct git_entry *like)
{
    struct git_range settings = git_file_find(host, like, NULL);
    vec_each (entry, &settings) {
        if (!git_setting_is_plain(*entry) ||
            git_setting_is_among(*entry, "remote.*", "url,pushurl"))
            return false;
    }
    return true;
}

/* `git remote remove`, `branch -d` and `submodule deinit` remove whatever the section holds. */
static bool section_is_gone(const struct merging *self, const struct git_entry *like)
{
    if (!git_setting_is_among(like, "remote.*,branch.*,submodule.*", "*") ||
        has_settings(self->made, like))
        return false;
    /* A command that saw no address did not see the remote. */
    return !is_in(like, "remote") || git_file_find(self->seen, like, "url").count > 0;
}

/* What the host has and the command never saw: a withheld value, or a refspec added meanwhile. */
static bool survives(const struct git_entry *entry, struct git_range old, struct git_range new)
{
    AUTO_GIT_SHOWN struct git_entry shown = {0};
    return !looks_like_any(entry, old) && !looks_like_any(entry, new) &&
           (!git_setting_show(entry, &shown) ||
            git_setting_is_among(entry, "remote.*", "fetch,push"));
}

/* The command's values, with the host's own for those that it saw without their credentials. */
static struct git_range values_wanted(struct git_range old, struct git_range new,
                                      struct git_range current)
{
    struct git_range wanted = {mem_alloc((new.count + current.count + 1) * sizeof(void *))};
    AUTO_FREE bool *used = mem_alloc(current.count + 1);
    size_t next = 0;
    for (size_t n = 0; n <= new.count; n++) {
        const struct git_entry *source = n < new.count ? new.items[n] : NULL;
        size_t match = 0;
        while (match < current.count &&
               (source == NULL || used[match] || !looks_like(current.items[match], source->value)))
            match++;
        /* What survives keeps its place among the values that stay. */
        for (; next < match; next++) {
            if (survives(current.items[next], old, new))
                wanted.items[wanted.count++] = current.items[next];
        }
        used[match] = true;
        if (source != NULL)
            wanted.items[wanted.count++] = match < current.count ? current.items[match] : source;
    }
    return wanted;
}

static bool is_allowed(const struct merging *self, const struct git_entry *like,
                       struct git_range wanted, struct git_range current)
{
    if (*like->section == '\0' || self->host->config.bad_line != 0)
        return false;
    if (self->merge->trusting || section_is_gone(self, like))
        return true;
    struct git_target target = {self->merge,
                                is_in(like, "remote") && is_new_remote(self->host, like)};
    /* Where a key may be set and not unset, the value that counts must be an allowed one. */
    bool may_unset = git_setting_may_be_unset(like, &target);
    vec_each (entry, &wanted) {
        if (!(may_unset && has_value(current, (*entry)->value)) &&
            !git_setting_may_be_set(*entry, &target))
            return false;
    }
    return may_unset || wanted.count > 0;
}

static void merge_key(const struct merging *self, const struct git_entry *like)
{
    struct git_range old = git_file_find(self->seen, like, like->key);
    struct git_range new = git_file_find(self->made, like, like->key);
    struct git_range current = git_file_find(self->host, like, like->key);
    if (same_values(old, new))
        return;
    if (new.count > MOST_VALUES) {
        name_dropped(self, like);
        return;
    }
    struct git_range wanted = values_wanted(old, new, current);
    AUTO_FREE __attribute__((unused)) void *items = wanted.items;
    if (same_values(wanted, current))
        return;
    if (!is_allowed(self, like, wanted, current)) {
        name_dropped(self, like);
        return;
    }
    size_t kept = common_start(wanted, current);
    for (size_t i = kept; i < current.count; i++)
        git_file_remove(self->host, current.items[i]);
    for (size_t i = kept; i < wanted.count; i++)
        git_file_add(self->host, like, wanted.items[i]->value);
}

static bool is_first(const struct git_file *file, const struct git_entry *entry)
{
    return git_file_find(file, entry, entry->key).items[0] == entry;
}

/* A remote's withheld settings go with it: git would still list it, and a new one inherit them. */
static void clear_away(const struct merging *self, const struct git_entry *header)
{
    struct git_range settings = git_file_find(self->host, header, NULL);
    if (settings.count > 0 && is_in(header, "remote") && section_is_gone(self, settings.items[0])) {
        vec_each (entry, &settings)
            git_file_remove(self->host, *entry);
    }
    if (git_file_find(self->made, header, "").count == 0)
        git_file_tidy(self->host, header);
}

static void merge_files(const struct merging *self)
{
    bool editable = self->host->config.bad_line == 0;
    if (editable)
        follow_renames(self);
    vec_each (entry, &self->made->config.entries) {
        if (*entry->key != '\0' && is_first(self->made, entry))
            merge_key(self, entry);
    }
    vec_each (entry, &self->seen->config.entries) {
        if (*entry->key != '\0' && is_first(self->seen, entry) &&
            git_file_find(self->made, entry, entry->key).count == 0)
            merge_key(self, entry);
    }
    vec_each (entry, &self->seen->config.entries) {
        if (editable && *entry->key == '\0' && is_first(self->seen, entry))
            clear_away(self, entry);
    }
}

void git_settings_merge(const struct git_merge *merge, struct text *merged, struct strlist *dropped)
{
    if (str_equal(merge->seen, merge->made)) {
        text_add(merged, merge->host);
        return;
    }
    AUTO_GIT_FILE struct git_file seen;
    AUTO_GIT_FILE struct git_file made;
    AUTO_GIT_FILE struct git_file host;
    git_file_open(&seen, merge->seen);
    git_file_open(&made, merge->made);
    git_file_open(&host, merge->host);
    if (made.config.bad_line != 0)
        strlist_adopt(dropped, str_format("--edit # git cannot read line %u of the new file",
                                          made.config.bad_line));
    else
        merge_files(&(struct merging){merge, &seen, &made, &host, dropped});
    git_file_write(&host, merged);
}
