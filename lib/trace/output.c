#include "trace/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    MOST_BYTES = 64 << 20
};

int output_open(struct output *output, const char *path, output_replaceable *is_replaceable,
                struct error *error)
{
    *output = (struct output){.directory = -1, .name = path_base(path), .fd = -1};
    if (str_after(path, "/dev/") && !str_after(path, "/dev/shm/")) {
        output->fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
        return output->fd < 0 ? fail_errno(error, "cannot write to %s", path) : 0;
    }
    AUTO_FREE char *directory = str_format("%.*s.", (int)(output->name - path), path);
    output->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (output->directory < 0 || faccessat(output->directory, ".", W_OK, AT_EACCESS) < 0)
        return fail_errno(error, "cannot write to %s", path);
    struct stat status;
    if (fstatat(output->directory, output->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && *output->name ? 0 : fail(error, "'%s' names no file", path);
    if (!S_ISREG(status.st_mode) || !is_replaceable(output->directory, output->name))
        return fail(error, "will not replace %s, which is no policy file", path);
    return 0;
}

static int publish(void *context, struct error *error)
{
    const struct output *output = context;
    AUTO_TEXT struct text contents = {0};
    if (lseek(output->fd, 0, SEEK_SET) < 0 || read_all(output->fd, MOST_BYTES, &contents) < 0)
        return fail_errno(error, "cannot write %s", output->name);
    return file_replace(output->directory, output->name, contents.data, contents.length, error);
}

int output_prepare(struct output *output, struct error *error)
{
    if (output->directory < 0)
        return 0;
    output->fd = memfd_create("policy", MFD_CLOEXEC);
    if (output->fd < 0)
        return fail_errno(error, "cannot make a file in memory");
    return deputy_start(&output->publisher, (struct deputy_task){.act = publish, .context = output},
                        error);
}

int output_write(struct output *output, const struct text *contents, struct error *error)
{
    if (write_all(output->fd, contents->data, contents->length) < 0)
        return fail_errno(error, "cannot write the policy");
    return output->directory < 0 ? 0 : deputy_ask(&output->publisher, error);
}

void output_close(struct output *output)
{
    deputy_dismiss(&output->publisher);
    cleanup_close(&output->directory);
    cleanup_close(&output->fd);
}
