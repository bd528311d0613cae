#include "guard/admit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/events.h"
#include "base/path.h"
#include "git/history.h"
#include "git/layout.h"
#include "guard/git_harmless.h"
#include "settings/git.h"

enum {
    MOST_NAMED = 5
};

void version_free(struct version *version)
{
    text_free(&version->content);
    *version = (struct version){0};
}

struct version version_copy(const struct version *version)
{
    struct version copy = {version->mode};
    text_add_n(&copy.content, text_string(&version->content), version->content.length);
    return copy;
}

bool version_equal(const struct version *a, const struct version *b)
{
    return (a->mode & (S_IFMT | S_IXUSR)) == (b->mode & (S_IFMT | S_IXUSR)) &&
           a->content.length == b->content.length &&
           memcmp(text_string(&a->content), text_string(&b->content), a->content.length) == 0;
}

void admission_free(struct admission *admission)
{
    text_free(&admission->merged);
    strlist_free(&admission->dropped);
}

void judge_forget(struct judge *judge)
{
    vec_each (known, &judge->histories) {
        free(known->common_dir);
        strlist_free(&known->tips);
    }
    vec_each (former, &judge->formers) {
        free(former->path);
        version_free(&former->version);
    }
    judge->histories.count = judge->formers.count = 0;
}

void judge_close(struct judge *judge)
{
    judge_forget(judge);
    free(judge->histories.items);
    free(judge->formers.items);
    if (judge->connected && judge->history >= 0)
        close(judge->history);
    *judge = (struct judge){0};
}

static const struct strlist *tips_of(const struct judge *judge, const char *common_dir)
{
    vec_each (known, &judge->histories) {
        if (str_equal(known->common_dir, common_dir))
            return &known->tips;
    }
    return NULL;
}

void judge_begin(struct judge *judge)
{
    vec_each (repository, &judge->guards->repositories) {
        if (tips_of(judge, repository->common_dir) != NULL ||
            guards_is_in_made(judge->guards, repository->common_dir))
            continue;
        struct known_history known = {str_copy(repository->common_dir)};
        history_tips(known.common_dir, &known.tips);
        vec_push(&judge->histories, known);
    }
}

static int start_history(struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot reach cordon-history");
    AUTO_CLOSE int client = ends[0];
    AUTO_CLOSE int server = ends[1];
    return history_start(server, error) < 0 ? -1 : fd_take(&client);
}

int judge_history(struct judge *judge)
{
    if (!judge->connected)
        judge->history = judge->connect ? judge->connect(judge->context, &judge->trouble)
                                        : start_history(&judge->trouble);
    judge->connected = true;
    return judge->history;
}

/*
 * Any trailing part of the path may be git's name for it: the command may have made a worktree or a
 * clone in between, whose files are the repository's own.
 */
static bool is_in_history(struct judge *judge, const char *path, const struct version *version)
{
    const struct guard_pattern *pattern = guards_protector(judge->guards, path, false);
    const char *last = path + guards_match(judge->guards, pattern, path, false);
    vec_each (repository, &judge->guards->repositories) {
        const struct strlist *tips = tips_of(judge, repository->common_dir);
        const char *name = repository->work_tree ? path_below(path, repository->work_tree) : NULL;
        if (name == NULL || tips == NULL || tips->count == 0 ||
            path_below(path, repository->common_dir) || judge_history(judge) < 0)
            continue;
        do {
            const struct history_file file = {repository->work_tree, repository->git_dir,
                                              repository->common_dir, name};
            if (history_holds(judge->history, &file, tips, version->mode, &version->content,
                              &judge->trouble) > 0)
                return true;
        } while (version->mode != 0 && (name = strchr(name, '/')) != NULL && ++name < last);
    }
    return false;
}

const struct version *judge_former(const struct judge *judge, const char *path)
{
    for (size_t i = judge->formers.count; i-- > 0;) {
        if (str_equal(judge->formers.items[i].path, path))
            return &judge->formers.items[i].version;
    }
    return NULL;
}

static bool was_there(const struct judge *judge, const char *path, const struct version *version)
{
    vec_each (former, &judge->formers) {
        if (str_equal(former->path, path) && version_equal(&former->version, version))
            return true;
    }
    return false;
}

static bool admits_file(struct judge *judge, const struct proposal *proposal, enum guard_role role)
{
    const struct version *made = proposal->made;
    if (!version_equal(proposal->seen, proposal->host))
        return false;
    if (role == ROLE_HOOK && git_hook_is_harmless(proposal->path, made))
        return true;
    return was_there(judge, proposal->path, made) || is_in_history(judge, proposal->path, made);
}

struct place {
    const struct guards *guards;
    const char *path;
};

static bool allows_work_tree(void *context, const char *value)
{
    const struct place *place = context;
    return git_work_tree_is_harmless(place->guards, place->path, value);
}

/* The path from the git directory, which for these files is their last two names. */
static const char *steps_name(const char *path)
{
    const char *name = path_base(path) - 1;
    while (name > path && name[-1] != '/')
        name--;
    return name;
}

static void merge(const struct judge *judge, const struct proposal *proposal, enum guard_role role,
                  struct admission *admission)
{
    const char *made = text_string(&proposal->made->content);
    const char *host = text_string(&proposal->host->content);
    const struct git_merge settings = {
        text_string(&proposal->seen->content),
        made,
        host,
        .is_new = guards_is_in_made(judge->guards, proposal->path),
        .allows_work_tree = allows_work_tree,
        .context = &(struct place){judge->guards, proposal->path},
    };
    if (role == ROLE_SETTINGS)
        git_settings_merge(&settings, &admission->merged, &admission->dropped);
    else
        git_steps_merge(steps_name(proposal->path), made, host, &admission->merged,
                        &admission->dropped);
    admission->verdict = ADMIT_MERGED;
}

static bool admits_whole(struct judge *judge, const struct proposal *proposal,
                         const struct guard_pattern *pattern)
{
    const bool movable = guards_is_movable(judge->guards, pattern, proposal->path);
    if (proposal->made->mode == 0 && movable)
        return true;
    if (pattern->role == ROLE_POINTER)
        return (movable || proposal->host->mode == 0) &&
               git_pointer_is_harmless(judge->guards, proposal);
    return (pattern->role == ROLE_FILE || pattern->role == ROLE_HOOK) &&
           admits_file(judge, proposal, pattern->role);
}

void judge_admit(struct judge *judge, const struct proposal *proposal, struct admission *admission)
{
    const char *path = proposal->path;
    const struct version *made = proposal->made;
    const struct guard_pattern *pattern = guards_protector(judge->guards, path, false);
    *admission = (struct admission){ADMIT_WHOLE};
    if (pattern == NULL || version_equal(made, proposal->host))
        return;
    const bool merges = pattern->role == ROLE_SETTINGS || pattern->role == ROLE_STEPS;
    if (merges && S_ISREG(made->mode) && !S_ISLNK(proposal->host->mode)) {
        merge(judge, proposal, pattern->role, admission);
    } else if ((made->mode != 0 && !S_ISREG(made->mode) && !S_ISLNK(made->mode)) ||
               !admits_whole(judge, proposal, pattern)) {
        admission->verdict = ADMIT_NONE;
    } else if (proposal->host->mode != 0 && !merges && pattern->role != ROLE_POINTER) {
        vec_push(&judge->formers, (struct former){str_copy(path), version_copy(proposal->host)});
    }
}

static void log_event(const char *path, const char *verdict, const char *reason)
{
    struct event event = event_begin("guard");
    event_string(&event, "path", path);
    event_string(&event, "verdict", verdict);
    event_string(&event, "reason", reason);
    event_end(&event);
}

static void tell_dropped(const struct judge *judge, const char *path, const struct strlist *dropped,
                         struct text *lines)
{
    const bool is_settings = guards_role(judge->guards, path) == ROLE_SETTINGS;
    const char *workspace = judge->guards->workspace;
    const char *name = workspace ? path_below(path, workspace) : NULL;
    const bool is_usual = name != NULL && str_equal(name, ".git/config");
    text_add(lines, is_settings ? "not kept in " : "these steps were not kept in ");
    text_add_printable(lines, name ? name : path);
    text_add(lines, is_settings ? "; to set it yourself: " : ": ");
    for (size_t i = 0; i < dropped->count && i < MOST_NAMED; i++) {
        text_add(lines, i == 0 ? "" : "; ");
        text_add(lines, !is_settings ? "" : is_usual ? "git config " : "git config -f ");
        if (is_settings && !is_usual) {
            text_add_shell(lines, name ? name : path);
            text_add(lines, " ");
        }
        text_add_printable(lines, dropped->items[i]);
    }
    if (dropped->count > MOST_NAMED)
        text_addf(lines, " # and %zu more", dropped->count - MOST_NAMED);
    text_add(lines, "\n");
}

/* Gives the work tree whose index now overlooks the file, or NULL. */
static char *overlook(struct judge *judge, const struct proposal *proposal)
{
    AUTO_FREE char *work_tree = str_copy(proposal->path);
    while (proposal->made->mode != 0 && path_up(work_tree) &&
           guards_reach(judge->guards, work_tree) && !str_equal(path_base(work_tree), ".git")) {
        struct error unusable;
        AUTO_FREE char *git_dir = NULL;
        AUTO_FREE char *common_dir = NULL;
        if (git_locate(work_tree, &git_dir, &common_dir, &unusable) < 0 || git_dir == NULL)
            continue;
        const struct history_file file = {work_tree, git_dir, common_dir,
                                          path_below(proposal->path, work_tree)};
        const bool marked = judge_history(judge) >= 0 &&
                            history_overlook(judge->history, &file, proposal->made->mode,
                                             &proposal->made->content, &unusable) > 0;
        return marked ? str_copy(work_tree) : NULL;
    }
    return NULL;
}

static void tell_overlooked(const char *work_tree, const char *path, struct text *lines)
{
    text_add(lines, "; git has it, and overlooks the difference until you run: cd ");
    text_add_shell(lines, work_tree);
    text_add(lines, " && git update-index --no-assume-unchanged ");
    text_add_shell(lines, path_below(path, work_tree));
    text_add(lines, " && git checkout -- ");
    text_add_shell(lines, path_below(path, work_tree));
}

bool judge_overlook(struct judge *judge, const struct proposal *proposal, struct text *line)
{
    AUTO_FREE char *work_tree = overlook(judge, proposal);
    if (work_tree != NULL)
        tell_overlooked(work_tree, proposal->path, line);
    return work_tree != NULL;
}

bool judge_conclude(struct judge *judge, const struct proposal *proposal,
                    const struct admission *admission, const char *kept, struct text *lines)
{
    const char *path = proposal->path;
    if (admission->verdict != ADMIT_NONE) {
        if (admission->dropped.count == 0)
            return false;
        log_event(path, "dropped", "setting");
        tell_dropped(judge, path, &admission->dropped, lines);
        return false;
    }
    const bool removed = proposal->made->mode == 0;
    const bool created = proposal->host->mode == 0;
    log_event(path, "set-aside", removed ? "removed" : created ? "created" : "changed");
    text_addf(lines, "the command %s the protected path ",
              removed   ? "removed"
              : created ? "made"
                        : "changed");
    text_add_printable(lines, path);
    AUTO_FREE char *work_tree = overlook(judge, proposal);
    text_add(lines, removed ? "; it stays" : "; that was not kept without --unprotect");
    if (work_tree != NULL) {
        tell_overlooked(work_tree, path, lines);
    } else if (kept != NULL) {
        text_add(lines, ", and is set aside as ");
        text_add_printable(lines, kept);
    }
    if (*judge->trouble.text != '\0')
        text_addf(lines, " (%s)", judge->trouble.text);
    *judge->trouble.text = '\0';
    text_add(lines, "\n");
    return work_tree != NULL;
}

bool admit_show(const struct guards *guards, const char *path, const char *content,
                struct text *shown)
{
    const struct guard *hidden = guards_cover(guards, path, GUARD_HIDE);
    if (hidden != NULL && hidden->shown != NULL) {
        text_add(shown, hidden->shown);
        return true;
    }
    vec_each (pattern, &guards->patterns) {
        if (pattern->role == ROLE_SETTINGS && guards_match(guards, pattern, path, false) > 0) {
            git_settings_show(content, shown);
            return true;
        }
    }
    return false;
}
