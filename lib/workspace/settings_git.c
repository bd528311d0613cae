/*
 * The copies of the system's and the user's git settings, and of every file that they include.
 *
 * git passes over some things that are missing without a failure: an included file, a directory of
 * hooks, and a filter's program. Inside, much is missing, so each of those is copied or made to
 * fail.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "git/layout.h"
#include "policy/expand.h"
#include "settings/git_rules.h"
#include "workspace/settings.h"
#include "workspace/settings_copier.h"

/* git gives up at a depth of ten. A repository's own files could name any number. */
enum {
    MOST_FILES = 1000
};

struct git_copier {
    struct copier *copier;
    struct strlist visited;
    struct strlist filters;
    struct strlist filters_off;
};

/* One file, in the midst of being copied. */
struct original {
    const char *path;
    /*
     * git inside reads the file itself, so only its includes of files that are not there are kept.
     */
    bool is_inside;
    struct text *out;
};

static void copy_file(struct git_copier *self, const struct original *original);

/* The file to include inside, or NULL if there is no need. */
static char *carry_include(struct git_copier *self, const struct original *original,
                           const char *named)
{
    struct copier *copier = self->copier;
    AUTO_FREE char *beside = path_parent(original->path);
    AUTO_FREE char *path = copier_absolute(copier, named) ?: path_join(beside, named);
    if (access(path, F_OK) < 0)
        return *named == '%' && !original->is_inside ? str_copy(named) : NULL;
    /* Its own includes are from the directory that it was named in, even if it is a link. */
    bool writable;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *directory = copier_resolve(copier, parent, &writable);
    AUTO_FREE char *file = path_join(directory, path_base(path));
    AUTO_FREE char *to = copier_name("git", file);
    if (!strlist_has(&self->visited, file) && self->visited.count < MOST_FILES) {
        strlist_add(&self->visited, file);
        AUTO_TEXT struct text text = {0};
        /* A file in the workspace changes with a checkout, so git must read the original. */
        if (writable && !original->is_inside) {
            git_config_add_header(&text, "include", NULL);
            git_config_add_setting(&text, "path", file);
        }
        copy_file(self, &(struct original){file, writable, &text});
        copier_store(copier, to, &text);
    }
    return path_join(copier->scratch, to);
}

/* A pattern from "./" would be taken from the copy, and one from "~/" needs the home to exist. */
static char *move_condition(const struct git_copier *self, const struct original *original,
                            const char *condition)
{
    const char *pattern = strchr(condition, ':');
    if (pattern == NULL || !(str_after(condition, "gitdir") || str_after(condition, "worktree")) ||
        !(str_after(pattern, ":./") || str_after(pattern, ":~/")))
        return str_copy(condition);
    AUTO_FREE char *real = realpath(pattern[1] == '~' ? self->copier->home : original->path, NULL);
    if (real == NULL)
        return str_copy(condition);
    if (pattern[1] == '.')
        path_up(real);
    struct text text = {0};
    text_add_n(&text, condition, (size_t)(pattern + 1 - condition));
    glob_add_literal(&text, str_equal(real, "/") ? "" : real);
    text_add(&text, pattern + 2);
    return text_take(&text);
}

/* A hook can hold a token, so it is not copied. It runs if it is granted, and else git stops. */
static char *carry_hooks(struct copier *copier, const char *named)
{
    AUTO_FREE char *path = copier_absolute(copier, named);
    bool writable = false;
    AUTO_FREE char *real = path ? copier_resolve(copier, path, &writable) : NULL;
    AUTO_STRLIST struct strlist names = {0};
    AUTO_STRLIST struct strlist hooks = {0};
    struct error ignored;
    if (real == NULL || writable || directory_list(AT_FDCWD, real, &names, &ignored) < 0)
        return str_copy(writable ? real : named);
    vec_each (name, &names) {
        AUTO_FREE char *hook = path_join(real, *name);
        if (strchr(*name, '.') == NULL && access(hook, X_OK) == 0)
            strlist_add(&hooks, *name);
    }
    AUTO_TEXT struct text script = {0};
    text_add(&script, "#!/bin/sh\nhooks=");
    text_add_shell(&script, real);
    text_add(&script,
             "\nhook=${0##*/}\n"
             "if (: <\"$hooks/$hook\") 2>/dev/null; then exec \"$hooks/$hook\" \"$@\"; fi\n"
             "printf 'cordon: your %s hook is not in the sandbox; add --rox %s\\n' \"$hook\" "
             "\"$hooks\" >&2\n"
             "# After a post- hook the work is done, and a failure would say that it is not.\n"
             "case $hook in post-*) exit 0 ;; *) exit 1 ;; esac\n");
    AUTO_FREE char *to = copier_name("hooks", real);
    copier_store_programs(copier, to, &hooks, &script);
    return path_join(copier->scratch, to);
}

static bool names_a_file(const struct git_entry *entry)
{
    return git_setting_is_among(entry, "core,commit,blame,diff,format,mailmap,gpg.*,http,http.*",
                                "excludesfile,attributesfile,template,ignorerevsfile,orderfile,"
                                "signaturefile,file,allowedsignersfile,revocationfile,sslcainfo");
}

/* These change how git shows a result or how soon it has one, and their programs may be missing. */
static bool is_a_comfort(const struct git_entry *entry)
{
    return git_setting_is_among(entry, "core,interactive", "pager,fsmonitor,difffilter") ||
           (git_setting_is_among(entry, "pager", "*") && git_config_boolean(entry->value) < 0);
}

static void replace(char **string, char *other)
{
    free(*string);
    *string = other;
}

static void copy_setting(struct git_copier *self, const struct original *original,
                         const struct git_config *config, const struct git_entry *entry)
{
    AUTO_GIT_SHOWN struct git_entry shown = {0};
    if (is_a_comfort(entry) || git_setting_makes_a_filter_optional(config, entry) ||
        !git_setting_show(entry, &shown))
        return;
    if (git_setting_is_among(entry, "filter.*", "clean,smudge,process") && entry->value != NULL)
        strlist_add(*entry->value ? &self->filters : &self->filters_off, shown.subsection);
    if (entry->value && git_setting_is_among(entry, "include,includeif.*", "path")) {
        replace(&shown.value, carry_include(self, original, entry->value));
        if (shown.value == NULL)
            return;
        if (shown.subsection != NULL)
            replace(&shown.subsection, move_condition(self, original, shown.subsection));
    } else if (original->is_inside) {
        return;
    } else if (entry->value && names_a_file(entry)) {
        replace(&shown.value,
                copier_carry(self->copier, entry->value, str_equal(entry->key, "sslcainfo")));
    } else if (entry->value && git_entry_is(entry, "core.hookspath")) {
        replace(&shown.value, carry_hooks(self->copier, entry->value));
    }
    git_config_add_header(original->out, shown.section, shown.subsection);
    git_config_add_setting(original->out, shown.key, shown.value);
}

static void copy_file(struct git_copier *self, const struct original *original)
{
    AUTO_TEXT struct text text = {0};
    AUTO_GIT_CONFIG struct git_config config = {0};
    if (!copier_read(self->copier, original->path, &text))
        return;
    git_config_parse(text.data, &config);
    vec_each (entry, &config.entries)
        copy_setting(self, original, &config, entry);
    if (config.bad_line != 0 && !original->is_inside) {
        text_addf(original->out, "! git cannot read line %u of ", config.bad_line);
        text_add_printable(original->out, original->path);
        text_add(original->out, "\n");
    }
}

/* What the repository includes from outside the view comes last among the user's settings. */
static void copy_repository_includes(struct git_copier *self, struct text *global)
{
    struct copier *copier = self->copier;
    struct error ignored;
    const char *project = copier->plan->places.project;
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    if (project == NULL || git_locate(project, &git_dir, &common_dir, &ignored) < 0 || !git_dir)
        return;
    AUTO_FREE char *shared = path_join(common_dir, "config");
    AUTO_FREE char *own = path_join(git_dir, "config.worktree");
    AUTO_TEXT struct text includes = {0};
    copy_file(self, &(struct original){shared, true, &includes});
    copy_file(self, &(struct original){own, true, &includes});
    if (includes.length == 0)
        return;
    AUTO_FREE char *to = copier_name("includes", git_dir);
    AUTO_FREE char *path = path_join(copier->scratch, to);
    AUTO_TEXT struct text condition = {0};
    copier_store(copier, to, &includes);
    text_add(&condition, "gitdir:");
    glob_add_literal(&condition, git_dir);
    git_config_add_header(global, "includeif", condition.data);
    git_config_add_setting(global, "path", path);
}

/*
 * Goes before every other setting. A required filter must have a command for both directions, and
 * most have one for a single direction, or have them only where an includeIf holds.
 */
static void require_filters(struct git_copier *self, struct text *out)
{
    strlist_sort(&self->filters);
    vec_each (name, &self->filters) {
        if (strlist_has(&self->filters_off, *name))
            continue;
        git_config_add_header(out, "filter", *name);
        git_config_add_setting(out, "required", "true");
        git_config_add_setting(out, "clean", "cat");
        git_config_add_setting(out, "smudge", "cat");
    }
}

static char *system_file(void)
{
    struct error ignored;
    const char *named = getenv("GIT_CONFIG_SYSTEM");
    if (git_config_boolean(getenv("GIT_CONFIG_NOSYSTEM") ?: "") != 0)
        return NULL;
    if (named != NULL)
        return path_absolute(named, &ignored);
    AUTO_FREE char *prefix = copier_prefix_of("git");
    AUTO_FREE char *own =
        prefix && !str_equal(prefix, "/usr") ? path_join(prefix, "etc/gitconfig") : NULL;
    return str_copy(own && access(own, F_OK) == 0 ? own : "/etc/gitconfig");
}

static void copy_default(struct copier *copier, const char *name)
{
    AUTO_FREE char *path = copier_place(copier, "XDG_CONFIG_HOME", ".config", name);
    AUTO_FREE char *to = path_join("config", name);
    AUTO_TEXT struct text text = {0};
    copier_read_whole(copier, path, &text);
    copier_store(copier, to, &text);
}

void copy_git_settings(struct copier *copier)
{
    struct error ignored;
    const char *named = getenv("GIT_CONFIG_GLOBAL");
    AUTO_FREE char *xdg = copier_place(copier, "XDG_CONFIG_HOME", ".config", "git/config");
    AUTO_FREE char *user =
        named ? path_absolute(named, &ignored) : copier_place(copier, NULL, "", ".gitconfig");
    if (copier_made(copier, xdg) || copier_made(copier, user))
        return;
    AUTO_FREE char *system = system_file();
    struct git_copier self = {copier};
    AUTO_TEXT struct text of_system = {0};
    AUTO_TEXT struct text global = {0};
    AUTO_TEXT struct text first = {0};
    copy_file(&self, &(struct original){system, false, &of_system});
    copy_file(&self, &(struct original){named ? NULL : xdg, false, &global});
    copy_file(&self, &(struct original){user, false, &global});
    copy_repository_includes(&self, &global);
    require_filters(&self, &first);
    text_add(&first, text_string(&of_system));

    copier_store(copier, SETTINGS_GIT_SYSTEM, &first);
    copier_store(copier, SETTINGS_GIT_GLOBAL, &global);
    if (plan_last(copier->plan, KEY_HOME) != NULL) {
        text_add(&first, text_string(&global));
        copier_store(copier, SETTINGS_GIT_BOTH, &first);
    }
    /* For libgit2, which heeds neither variable. */
    copier_store(copier, "config/git/config", &global);
    copy_default(copier, "git/ignore");
    copy_default(copier, "git/attributes");
    strlist_free(&self.visited);
    strlist_free(&self.filters);
    strlist_free(&self.filters_off);
}
