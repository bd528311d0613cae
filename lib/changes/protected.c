#include "changes/protected.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "guard/shown_record.h"
#include "settings/git.h"

enum {
    /* For all the merges of one layer. */
    MOST_MERGED_BYTES = 128 << 20,
    MOST_OVERLOOKED = 1000,
    MOST_LINES = 20,
};

void amendment_free(struct amendment *amendment)
{
    free(amendment->path);
    version_free(&amendment->seen);
    version_free(&amendment->made);
    admission_free(&amendment->admission);
    free(amendment);
}

bool protected_read(const struct content *content, int layer, struct version *version)
{
    return content_read(content, layer, LARGEST_ADMITTED, version);
}

bool content_read(const struct content *content, int layer, size_t most, struct version *version)
{
    if (content->size > most)
        return false;
    version->mode = content->mode;
    if (content->target != NULL) {
        text_add(&version->content, content->target);
        return true;
    }
    AUTO_FREE char *bytes = mem_alloc(content->size + 1);
    for (size_t i = 0; i < content->piece_count; i++) {
        const struct piece *piece = &content->pieces[i];
        if (piece->offset > content->size || piece->length > content->size - piece->offset ||
            pread(layer, bytes + piece->offset, piece->length, (off_t)piece->source) !=
                (ssize_t)piece->length)
            return false;
    }
    text_add_n(&version->content, bytes, content->size);
    return true;
}

/* A directory counts as no file, since what it holds is judged when it is deleted. */
static bool read_host(int directory, const char *name, mode_t mode, struct version *version)
{
    version->mode = S_ISDIR(mode) ? 0 : mode;
    if (S_ISLNK(mode)) {
        char target[PATH_MAX] = "";
        const ssize_t length = readlinkat(directory, name, target, sizeof(target) - 1);
        text_add(&version->content, target);
        return length > 0;
    }
    if (!S_ISREG(mode))
        return true;
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read_all(fd, LARGEST_ADMITTED, &version->content) == 0;
}

static bool same_text(const struct text *a, const struct text *b)
{
    return a->length == b->length && memcmp(text_string(a), text_string(b), a->length) == 0;
}

static void decide(const struct workspace *workspace, const struct amendment *amendment,
                   const struct version *host, struct admission *admission)
{
    const struct version *made = &amendment->made;
    if (amendment->trusting) {
        *admission = (struct admission){ADMIT_MERGED};
        git_settings_merge(&(struct git_merge){text_string(&amendment->seen.content),
                                               text_string(&made->content),
                                               text_string(&host->content), .trusting = true},
                           &admission->merged, &admission->dropped);
        return;
    }
    host_admit(workspace, &(struct proposal){amendment->path, &amendment->seen, made, host},
               admission);
}

static const struct text *result_of(const struct amendment *amendment,
                                    const struct admission *admission)
{
    return admission->verdict == ADMIT_MERGED ? &admission->merged : &amendment->made.content;
}

/*
 * What is saved holds nothing of the host's file but what was shown, and nothing that was dropped.
 * Applied later, it merges as the command's own version would.
 */
static void plan_merge(const struct site *site, struct amendment *amendment,
                       const struct version *host)
{
    struct change *change = site->change;
    AUTO_ADMISSION struct admission alone = {0};
    decide(site->workspace, amendment, &amendment->seen, &alone);
    const struct text *harmless = result_of(amendment, &alone);
    AUTO_TEXT struct text saved = {0};
    shown_add_record(site->path, &amendment->seen.content, &saved);
    text_add_n(&saved, text_string(harmless), harmless->length);
    change_own_content(site->tree, change, &saved);
    change->merge = amendment;
    change->idle = same_text(result_of(amendment, &amendment->admission), &host->content);
    change->unsaved = same_text(harmless, &amendment->seen.content);
}

static struct amendment *amend(const struct site *site)
{
    struct amendment *amendment = mem_alloc(sizeof(*amendment));
    amendment->path = path_join(site->workspace->path, site->path);
    amendment->change = site->change;
    amendment->admission.verdict = ADMIT_NONE;
    vec_push(&site->tree->amendments, amendment);
    return amendment;
}

/* Fills in what was seen and made, and gives whether the command was shown a stand-in. */
static bool take_versions(const struct site *site, struct amendment *amendment,
                          const struct version *made, const struct version *host)
{
    struct text *seen = &amendment->seen.content;
    amendment->seen.mode = host->mode;
    amendment->made.mode = made->mode;
    const bool are_files = S_ISREG(made->mode) && S_ISREG(host->mode);
    if (are_files && shown_split(site->path, &made->content, seen, &amendment->made.content))
        return true;
    text_add_n(&amendment->made.content, text_string(&made->content), made->content.length);
    amendment->guessed = are_files && admit_show(site->workspace->guards, amendment->path,
                                                 text_string(&host->content), seen);
    if (!amendment->guessed)
        text_add_n(seen, text_string(&host->content), host->content.length);
    return amendment->guessed;
}

/* A checkout there and back leaves the permissions that the command's umask gives. */
static bool is_same_file(const struct version *made, const struct version *host)
{
    return version_equal(made, host) &&
           (!S_ISREG(made->mode) || !((made->mode ^ host->mode) & 0602));
}

static bool admit(const struct site *site, struct amendment *amendment, const struct version *made,
                  const struct version *host)
{
    struct change *change = site->change;
    const bool was_shown = take_versions(site, amendment, made, host);
    if (is_same_file(made, host) ||
        (was_shown && is_same_file(&amendment->made, &amendment->seen))) {
        amendment->admission.verdict = ADMIT_WHOLE;
        return change->idle = change->unsaved = true;
    }
    const bool is_settings = amendment->trusting ||
                             guards_role(site->workspace->guards, amendment->path) == ROLE_SETTINGS;
    /* Any other protected file is judged as it is, whatever its first line claims. */
    if ((was_shown && !is_settings) || version_equal(made, host))
        return false;
    decide(site->workspace, amendment, host, &amendment->admission);
    if (amendment->admission.verdict == ADMIT_NONE)
        return false;
    const bool is_merged = amendment->admission.verdict == ADMIT_MERGED;
    if (was_shown)
        plan_merge(site, amendment, host);
    else
        change_own_content(site->tree, change, is_merged ? &amendment->admission.merged : NULL);
    return true;
}

static bool admit_site(const struct site *site, bool trusting)
{
    struct change *change = site->change;
    AUTO_VERSION struct version made = {0};
    AUTO_VERSION struct version host = {0};
    if (site->tree->merged_bytes > MOST_MERGED_BYTES ||
        !protected_read(change->content, site->layer, &made) ||
        !read_host(site->directory, change->name, change->host.mode, &host))
        return false;
    struct amendment *amendment = amend(site);
    amendment->trusting = trusting;
    const bool admitted = admit(site, amendment, &made, &host);
    if (change->merge != NULL || amendment->admission.verdict == ADMIT_MERGED) {
        site->tree->merged_bytes += made.content.length + host.content.length;
    } else {
        version_free(&amendment->seen);
        version_free(&amendment->made);
    }
    return admitted;
}

bool protected_admit(const struct site *site)
{
    return admit_site(site, false);
}

void protected_merge_anyway(const struct site *site)
{
    const struct content *content = site->change->content;
    char head[SHOWN_HEAD];
    if (!S_ISREG(site->change->host.mode) || content == NULL || content->piece_count == 0 ||
        pread(site->layer, head, sizeof(head), (off_t)content->pieces[0].source) != sizeof(head) ||
        !shown_may_have_record(head, sizeof(head)))
        return;
    AUTO_VERSION struct version made = {0};
    AUTO_TEXT struct text seen = {0};
    AUTO_TEXT struct text rest = {0};
    if (protected_read(content, site->layer, &made) &&
        shown_split(site->path, &made.content, &seen, &rest) && !admit_site(site, true))
        site->change->refusal = REFUSAL_UNREADABLE;
}

int protected_merge(const struct workspace *workspace, struct change *change, const char *path,
                    struct text *host_text, struct text *merged)
{
    struct amendment *amendment = change->merge;
    AUTO_VERSION struct version host = {S_IFREG};
    AUTO_CLOSE int fd = open_resolving(workspace->fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY,
                                       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || read_all(fd, LARGEST_ADMITTED, &host.content) < 0)
        return -1;
    host.mode = status.st_mode;
    const struct stamp now = stamp_of(&status);
    change->conflict = amendment->guessed && workspace->since != NO_CONFLICTS &&
                       !known_holds(&(struct known){.stamp = change->host}, -1, "", &now);
    admission_free(&amendment->admission);
    decide(workspace, amendment, &host, &amendment->admission);
    const struct text *result = amendment->admission.verdict == ADMIT_NONE
                                    ? &host.content
                                    : result_of(amendment, &amendment->admission);
    text_add_n(host_text, text_string(&host.content), host.content.length);
    text_add_n(merged, text_string(result), result->length);
    return 0;
}

static void overlook(struct judge *judge, const struct amendment *amendment, int layer,
                     struct text *lines)
{
    AUTO_VERSION struct version made = {0};
    AUTO_TEXT struct text advice = {0};
    if (!protected_read(amendment->change->content, layer, &made) ||
        !judge_overlook(judge, &(struct proposal){amendment->path, .made = &made}, &advice))
        return;
    text_add_printable(lines, amendment->path);
    text_addf(lines, " was refused%s\n", advice.data);
}

void protected_conclude(struct change_tree *tree, const struct workspace *workspace, int layer,
                        bool applied)
{
    struct judge *judge = workspace->judge;
    AUTO_TEXT struct text text = {0};
    size_t withheld = 0;
    if (*judge->trouble.text != '\0')
        report("%s", judge->trouble.text);
    vec_each (item, &tree->amendments) {
        const struct amendment *amendment = *item;
        const struct proposal proposal = {amendment->path, &amendment->seen, &amendment->made,
                                          &amendment->seen};
        if (amendment->change->left_out)
            continue;
        if (amendment->admission.verdict != ADMIT_NONE)
            judge_conclude(judge, &proposal, &amendment->admission, NULL, &text);
        else if (applied && ++withheld <= MOST_OVERLOOKED)
            overlook(judge, amendment, layer, &text);
    }
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, text.data, '\n');
    for (size_t i = 0; i < lines.count && i < MOST_LINES; i++)
        report("%s", lines.items[i]);
    if (lines.count > MOST_LINES)
        report("and so for %zu more files", lines.count - MOST_LINES);
}
