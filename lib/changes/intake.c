#include "changes/intake.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "changes/upper.h"

static int take_layer(struct record *record, const char *path, bool keep, struct error *error)
{
    const bool is_stdin = str_equal(path, "-");
    AUTO_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                 : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", is_stdin ? "standard input" : path);
    if (S_ISDIR(status.st_mode) || isatty(fd))
        return fail(error, "cannot read %s: a layer is a tar archive",
                    is_stdin ? "standard input" : path);
    if (!is_stdin && S_ISREG(status.st_mode) && (!keep || record_resume(record, path))) {
        record->layer = fd_take(&fd);
        return 0;
    }

    /* Even a part of a stream is worth keeping, for there may be no other copy. */
    if (record_create(record, true, error) < 0 ||
        (keep && record_keep(record, RECORD_LAYER, error) < 0))
        return -1;
    AUTO_FREE struct file_stream *file = file_stream_new(fd);
    const void *bytes;
    ssize_t length;
    while ((length = file->stream.pull(&file->stream, &bytes, error)) > 0) {
        if (record->sink.put(&record->sink, bytes, (size_t)length, error) < 0)
            return fail_advise(error, "only their first part is saved");
    }
    return (int)length;
}

/* Moves the directory to where no run clears it away. Gives its new path, or NULL if it stays. */
static char *park(struct record *holder, const char *upper)
{
    struct error ignored;
    for (; record_create(holder, false, &ignored) == 0; holder->place++) {
        if (record_keep(holder, RECORD_UPPER, &ignored) == 0 &&
            renameat(AT_FDCWD, upper, holder->directory.fd, RECORD_UPPER) == 0)
            return path_join(holder->directory.path, RECORD_UPPER);
        record_end(holder);
    }
    return NULL;
}

static int take_upper(struct intake *intake, const char *given, bool keep, struct error *error)
{
    struct stat status;
    AUTO_FREE char *upper = realpath(given, NULL);
    if (upper == NULL || stat(upper, &status) < 0)
        return fail_errno(error, "cannot read %s", given);
    if (!S_ISDIR(status.st_mode))
        return fail(error, "cannot read %s: it is not a directory", given);
    const bool resumed = keep && record_resume(&intake->holder, upper);
    AUTO_FREE char *parked = keep && !resumed ? park(&intake->holder, upper) : NULL;

    struct record *record = &intake->record;
    if (record_create(record, true, error) < 0 ||
        upper_pack(parked ? parked : upper, &record->sink, error) < 0 ||
        (keep && record_keep(record, RECORD_LAYER, error) < 0)) {
        record_end(record);
        intake->stranded = keep && !intake->holder.kept;
        return intake->stranded ? fail_advise(error, "the changes are still in %s", upper) : -1;
    }
    /* This fails if the run that owned the directory has gone, and then nobody needs it. */
    if (parked != NULL)
        renameat(intake->holder.directory.fd, RECORD_UPPER, AT_FDCWD, upper);
    record_end(&intake->holder);
    return 0;
}

int intake_begin(struct intake *intake, const struct origin *origin, bool keep, struct error *error)
{
    if (origin->upper != NULL)
        return take_upper(intake, origin->upper, keep, error);
    return take_layer(&intake->record, origin->layer, keep, error);
}
