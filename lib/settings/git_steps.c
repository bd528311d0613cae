/*
 * The files from which `git rebase --continue` and its like take a command line, a program's name
 * or options. Each is cut into lines, of which those stay that are known to run nothing.
 */
#include <string.h>

#include "git/config.h"
#include "settings/git.h"

#define BLANKS " \t\r"

/* git passes over a line that starts with anything but a command's name, or refuses the file. */
static bool is_plain_step(const char *line)
{
    line += strspn(line, BLANKS);
    AUTO_FREE char *word = str_copy_n(line, strcspn(line, BLANKS));
    return *word < 'a' || *word > 'z' ||
           str_list_has("pick,p,revert,edit,e,reword,r,fixup,f,squash,s,break,b,label,l,reset,t,"
                        "merge,m,update-ref,u,noop,drop,d",
                        ',', word);
}

/* Any other is the program git-merge-NAME. */
static bool is_built_in_strategy(const char *name)
{
    return str_list_has("ort,recursive,resolve,octopus,ours,subtree", ',', name);
}

static bool names_one_of(const char *options, const char *word)
{
    AUTO_FREE char *name = str_copy_n(word, strcspn(word, "="));
    return str_list_has(options, ',', name) && strpbrk(word, " \t\r\n'\"\\*?[") == NULL;
}

/* The strategies that are scripts pass others to read-tree, which can write to any file. */
static bool is_strategy_option(const char *word)
{
    return names_one_of("ours,theirs,subtree,patience,histogram,diff-algorithm,ignore-space-change,"
                        "ignore-all-space,ignore-space-at-eol,ignore-cr-at-eol,renormalize,"
                        "no-renormalize,no-renames,find-renames,rename-threshold",
                        str_after(word, "--") ? word + 2 : word);
}

/* git apply, too, has options that write to any file. */
static bool is_apply_option(const char *word)
{
    if (str_after(word, "-C") || str_after(word, "-p"))
        return word[2] != '\0' && word[2 + strspn(word + 2, "0123456789")] == '\0';
    return strstr(word, "..") == NULL &&
           names_one_of("--whitespace,--ignore-space-change,--ignore-whitespace,--reject,"
                        "--directory,--exclude,--include,--no-ignore-whitespace,--no-reject,-q",
                        word);
}

/* Each word may be in one pair of quotes. */
static bool has_only(const char *line, bool (*is_harmless)(const char *word))
{
    AUTO_STRLIST struct strlist words = {0};
    strlist_add_split(&words, line, ' ');
    vec_each (item, &words) {
        char *word = *item;
        size_t last = strlen(word) - 1;
        if (last > 0 && (*word == '\'' || *word == '"') && word[last] == *word) {
            word[last] = '\0';
            word++;
        }
        if (!is_harmless(word))
            return false;
    }
    return true;
}

static bool has_strategy_options(const char *line)
{
    return has_only(line, is_strategy_option);
}

static bool has_apply_options(const char *line)
{
    return has_only(line, is_apply_option);
}

/* git rebase passes the whole file to git am as one argument. */
static bool is_signing_option(const char *line)
{
    return str_after(line, "-S") != NULL;
}

enum {
    REBASE_TODO,
    SEQUENCER_TODO,
    STRATEGY,
    STRATEGY_OPTIONS,
    APPLY_OPTIONS,
    SIGNING_OPTION,
    SEQUENCER_OPTIONS,
};

const char *const git_steps_names[] = {
    [REBASE_TODO] = "rebase-merge/git-rebase-todo",
    [SEQUENCER_TODO] = "sequencer/todo",
    [STRATEGY] = "rebase-merge/strategy",
    [STRATEGY_OPTIONS] = "rebase-merge/strategy_opts",
    [APPLY_OPTIONS] = "rebase-apply/apply-opt",
    [SIGNING_OPTION] = "rebase-apply/gpg_sign_opt",
    [SEQUENCER_OPTIONS] = "sequencer/opts",
    NULL,
};

/* The files that git reads whole, and what stands for one that is dropped. */
static const struct {
    bool (*is_harmless)(const char *line);
    const char *otherwise;
} one_liners[] = {
    [STRATEGY] = {is_built_in_strategy, "recursive\n"},
    [STRATEGY_OPTIONS] = {has_strategy_options, ""},
    [APPLY_OPTIONS] = {has_apply_options, ""},
    [SIGNING_OPTION] = {is_signing_option, "-S\n"},
};

static void drop(struct strlist *dropped, const char *line)
{
    struct text text = {0};
    text_add_printable(&text, line);
    strlist_adopt(dropped, text_take(&text));
}

/* git writes the list again at each step, and may then spell "exec" the other way. */
static char *spelled_out(const char *line)
{
    AUTO_FREE char *copy = str_copy(line);
    const char *step = str_trim(copy);
    return str_after(step, "x ") ? str_format("exec%s", step + 1) : str_copy(step);
}

static void merge_todo(const char *made, const char *host, struct text *merged,
                       struct strlist *dropped)
{
    AUTO_STRLIST struct strlist lines = {0};
    AUTO_STRLIST struct strlist known = {0};
    strlist_add_split(&lines, host, '\n');
    vec_each (line, &lines) {
        if (!is_plain_step(*line))
            strlist_adopt(&known, spelled_out(*line));
    }
    strlist_sort(&known);
    while (*made != '\0') {
        size_t length = strcspn(made, "\n");
        AUTO_FREE char *line = str_copy_n(made, length);
        AUTO_FREE char *step = spelled_out(line);
        length += made[length] == '\n';
        if (is_plain_step(line) || strlist_search(&known, step))
            text_add_n(merged, made, length);
        else
            drop(dropped, str_trim(line));
        made += length;
    }
}

static void merge_one_liner(size_t kind, const char *made, const char *host, struct text *merged,
                            struct strlist *dropped)
{
    size_t length = strlen(made);
    if (length > 0 && made[length - 1] == '\n')
        length -= length > 1 && made[length - 2] == '\r' ? 2 : 1;
    AUTO_FREE char *line = str_copy_n(made, length);
    if (*made == '\0' || one_liners[kind].is_harmless(line)) {
        text_add(merged, made);
        return;
    }
    drop(dropped, line);
    text_add(merged, *host ? host : one_liners[kind].otherwise);
}

static bool is_harmless_option(const struct git_entry *entry, const struct git_config *host)
{
    vec_each (known, &host->entries) {
        if (known->value != NULL && str_equal(known->key, entry->key) &&
            str_equal(known->value, entry->value))
            return true;
    }
    if (str_equal(entry->key, "strategy"))
        return is_built_in_strategy(entry->value);
    if (str_equal(entry->key, "strategy-option"))
        return is_strategy_option(entry->value);
    return str_list_has("no-commit,edit,allow-empty,allow-empty-message,drop-redundant-commits,"
                        "keep-redundant-commits,signoff,record-origin,allow-ff,mainline,gpg-sign,"
                        "allow-rerere-auto,default-msg-cleanup",
                        ',', entry->key);
}

static void merge_options(const char *made, const char *host, struct text *merged,
                          struct strlist *dropped)
{
    AUTO_GIT_CONFIG struct git_config new = {0};
    AUTO_GIT_CONFIG struct git_config old = {0};
    AUTO_TEXT struct text settings = {0};
    git_config_parse(made, &new);
    git_config_parse(host, &old);
    if (new.bad_line != 0) {
        strlist_adopt(dropped, str_format("git cannot read line %u", new.bad_line));
        text_add(merged, host);
        return;
    }
    vec_each (entry, &new.entries) {
        if (*entry->key == '\0')
            continue;
        AUTO_FREE char *name = git_entry_name(entry);
        AUTO_FREE char *line = str_format("%s = %s", name, entry->value ? entry->value : "");
        if (str_equal(entry->section, "options") && entry->subsection == NULL &&
            entry->value != NULL && is_harmless_option(entry, &old))
            git_config_add_setting(&settings, entry->key, entry->value);
        else
            drop(dropped, line);
    }
    if (settings.length > 0)
        text_addf(merged, "[options]\n%s", settings.data);
}

void git_steps_merge(const char *name, const char *made, const char *host, struct text *merged,
                     struct strlist *dropped)
{
    size_t kind = 0;
    while (git_steps_names[kind] != NULL && !str_equal(git_steps_names[kind], name))
        kind++;
    text_add(merged, "");
    if (str_equal(made, host)) {
        text_add(merged, host);
    } else if (git_steps_names[kind] == NULL) {
        drop(dropped, made);
        text_add(merged, host);
    } else if (kind == REBASE_TODO || kind == SEQUENCER_TODO) {
        merge_todo(made, host, merged, dropped);
    } else if (kind == SEQUENCER_OPTIONS) {
        merge_options(made, host, merged, dropped);
    } else {
        merge_one_liner(kind, made, host, merged, dropped);
    }
}
