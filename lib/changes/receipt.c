#include "changes/receipt.h"

#include <fcntl.h>

#include "base/file.h"
#include "channel/ledger.h"

struct receipt {
    int workspace;
    struct text records;
};

/* The host may have been quick to edit it. */
static bool is_as_written(const struct content *content, const struct stat *status)
{
    if ((status->st_mode & S_IFMT) != (content->mode & S_IFMT))
        return false;
    return !S_ISREG(content->mode) || ((uint64_t)status->st_size == content->size &&
                                       status->st_mtim.tv_sec == content->modified.tv_sec &&
                                       status->st_mtim.tv_nsec == content->modified.tv_nsec);
}

static int add(void *context, struct change *change, const char *path, struct error *error)
{
    (void)error;
    struct receipt *receipt = context;
    struct stat status;
    if (change->refusal == REFUSAL_NONE && change->action != ACTION_NONE &&
        change->content != NULL &&
        fstatat(receipt->workspace, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_as_written(change->content, &status))
        ledger_note(&receipt->records, path, &status);
    return 0;
}

int receipt_write(struct change_tree *tree, const struct workspace *workspace, int fd,
                  struct error *error)
{
    struct receipt receipt = {workspace->fd};
    ledger_note(&receipt.records, "", NULL);
    int result = tree_walk(tree, add, &receipt, error);
    if (result == 0 && write_all(fd, receipt.records.data, receipt.records.length) < 0)
        result = fail_errno(error, "cannot tell the holder what was applied");
    text_free(&receipt.records);
    return result;
}
