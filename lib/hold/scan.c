#include "hold/scan.h"

#include "base/file_clock.h"
#include "channel/diff.h"
#include "guard/shown.h"

struct filter {
    const struct copy *copy;
    /* The files of events, which change with every command and are not for the sandbox. */
    struct strlist events;
    /* An untracked file that the host has just made is not among the holder's guards. */
    struct guards fresh;
    bool resolved;
    bool failed;
    struct error error;
};

static bool admit(void *context, const struct walk_entry *entry)
{
    struct filter *filter = context;
    const struct terms *terms = filter->copy->terms;
    const bool is_directory = S_ISDIR(entry->status.st_mode);
    if ((filter->copy->own != NULL && strlist_has(filter->copy->own, entry->path)) ||
        strlist_has(&filter->events, entry->path) ||
        shown_is_absent(terms->guards, entry->path, is_directory))
        return false;
    if (!filter->resolved)
        filter->failed = guards_open(&filter->fresh, terms->plan, &filter->error) < 0;
    filter->resolved = true;
    return !filter->failed && !shown_is_absent(&filter->fresh, entry->path, is_directory);
}

static int show(void *context, const char *path, int fd, struct text *shown, struct error *error)
{
    const struct filter *filter = context;
    return shown_read(&filter->fresh, path, fd, shown, error);
}

/* The root is never sent. */
static bool has_edits(const struct diff *diff)
{
    return diff->gone.count > 0 || diff->present.count > 1 ||
           (diff->present.count == 1 && *diff->present.items[0].below != '\0');
}

int scan_host(const struct copy *copy, int edits, int records, struct error *error)
{
    struct filter filter = {copy};
    events_unprotected(&filter.events);
    const char *root = copy->terms->workspace;
    const struct diff_scan scan = {root, copy->ledger, &copy->notifier, admit, .context = &filter};
    AUTO_DIFF struct diff diff = {0};
    int result = diff_find(&scan, &diff, error);
    if (filter.failed) {
        *error = filter.error;
        result = -1;
    }
    /* A write before this returns is in what is read next, and one after it leaves a new stamp. */
    const uint64_t now = diff.present.count > 0 ? file_clock_mark() : 0;
    const struct tree_source source = {root, NULL, show, &filter, copy->is_plain};
    if (result == 0 && edits >= 0 && has_edits(&diff))
        result = tree_pack_edits(&source, &diff, edits, error);
    AUTO_TEXT struct text notes = {0};
    diff_note(&diff, copy->is_in_use ? now : 0, &notes);
    if (result == 0)
        result = ledger_append(records, &notes, error);
    guards_free(&filter.fresh);
    strlist_free(&filter.events);
    return result < 0 ? fail_prefix(error, "cannot look for the host's edits") : 0;
}
