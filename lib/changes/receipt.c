#include "changes/receipt.h"

#include <fcntl.h>

#include "base/file.h"
#include "changes/step.h"

struct receipt {
    const struct workspace *workspace;
    bool applied;
    struct text records;
};

/* Notes nothing if the host has edited the file already. */
static void note_written(struct receipt *receipt, const struct change *change, const char *path)
{
    struct stat status;
    const int top = receipt->workspace->fd;
    if (fstatat(top, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return;
    const struct stamp stamp = stamp_read(top, path, path, &status);
    const struct content *content = change->content;
    if (content == NULL || S_ISDIR(content->mode) ? S_ISDIR(stamp.mode)
        : stamp.digest != 0                       ? stamp.digest == content->digest
                                                  : step_mark(&stamp) == content->staged_mark)
        ledger_note(&receipt->records, path, &stamp);
}

static int add(void *context, struct change *change, const char *path, struct error *error)
{
    (void)error;
    struct receipt *receipt = context;
    const bool is_merged = receipt->applied && change->content && change->content->bytes;
    if (change->refusal != REFUSAL_NONE)
        return 0;
    if (change->conflict || is_merged) {
        ledger_note(&receipt->records, path, &(struct stamp){S_IFREG});
        vec_each (removal, &change->removals)
            ledger_note(&receipt->records, removal->path, NULL);
    } else if (receipt->applied && change->action != ACTION_NONE) {
        vec_each (removal, &change->removals)
            ledger_note(&receipt->records, removal->path, NULL);
        if (change->action == ACTION_DELETE)
            ledger_note(&receipt->records, path, NULL);
        else
            note_written(receipt, change, path);
    }
    return 0;
}

int receipt_write(struct change_tree *tree, const struct workspace *workspace, bool applied, int fd,
                  struct error *error)
{
    struct receipt receipt = {workspace, applied};
    text_add_n(&receipt.records, &(char){applied}, 1);
    if (applied && tree->root.action != ACTION_NONE)
        note_written(&receipt, &tree->root, "");
    int result = tree_walk(tree, add, &receipt, error);
    if (result == 0 && write_all(fd, receipt.records.data, receipt.records.length) < 0)
        result = fail_errno(error, "cannot tell the holder what was applied");
    text_free(&receipt.records);
    return result;
}
