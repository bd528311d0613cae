#include <fcntl.h>
#include <linux/openat2.h>

#include "base/file.h"
#include "changes/apply.h"

struct saving {
    const struct workspace *workspace;
    struct record *record;
    struct writer writer;
};

static int save(void *context, struct change *change, const char *path, struct error *error)
{
    struct saving *saving = context;
    struct record *record = saving->record;
    if (!change->saves_host)
        return 0;
    if (record->directory.path == NULL && (record_create(record, true, error) < 0 ||
                                           writer_open(&saving->writer, &record->sink, error) < 0))
        return -1;
    struct stat status;
    AUTO_CLOSE int fd = open_resolving(saving->workspace->fd, path, O_RDONLY | O_NONBLOCK,
                                       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %.500s", path);
    const uint64_t size = (uint64_t)status.st_size;
    const struct content content = {status.st_mode, status.st_mtim, size,
                                    .pieces = &(struct piece){0, 0, size}, .piece_count = 1};
    return writer_add(&saving->writer, path, &content, fd, NULL, error);
}

int superseded_save(const struct application *job, struct record *record, struct error *error)
{
    struct saving saving = {job->workspace, record};
    int result = tree_walk(job->tree, save, &saving, error);
    if (saving.writer.archive == NULL)
        return result;
    if (result == 0)
        result = writer_finish(&saving.writer, error);
    writer_close(&saving.writer);
    return result < 0 ? -1 : record_keep(record, RECORD_LAYER, error);
}
