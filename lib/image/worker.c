#include "image/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "image/directory.h"
#include "image/ext4.h"
#include "image/layout.h"
#include "image/overlay.h"
#include "image/prune.h"
#include "image/source.h"
#include "store/catalog.h"

#define WRITING_CALLS SOURCE_CALLS " mkdirat renameat renameat2 unlinkat"

static const char *const calls[] = {
    [WORK_DIRECTORY] = WRITING_CALLS " linkat symlinkat mknodat sendfile fchmod utimensat",
    [WORK_EXT4] = WRITING_CALLS,
    [WORK_FLATTEN] = WRITING_CALLS,
    [WORK_SAVE] = WRITING_CALLS " " OVERLAY_CALLS,
};

int worker_allow_sources(struct confine_rules *rules, char *const *sources, struct error *error)
{
    for (; *sources != NULL; sources++) {
        const bool is_stdin = str_equal(*sources, "-");
        if ((is_stdin || str_equal(*sources, "/dev/stdin")) && isatty(STDIN_FILENO))
            return fail(error, "standard input: it is a terminal; name a source, or pipe one in");
        const char *path = is_stdin ? "/proc/self/fd/0" : *sources;
        struct stat status;
        rules->reads_trusted |= stat(path, &status) == 0 && S_ISDIR(status.st_mode);
        confine_allow(rules, path, ACCESS_READ);
    }
    return 0;
}

static int confine_worker(const struct work *work, struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {.calls = calls[work->kind],
                                               .overrides_modes = true,
                                               .moves_files = work->kind == WORK_DIRECTORY};
    if (worker_allow_sources(&rules, work->sources, error) < 0)
        return -1;
    /* Only a flattened directory keeps its trusted attributes. */
    rules.reads_trusted &= work->kind == WORK_FLATTEN;
    confine_allow(&rules, work->upper, ACCESS_READ);
    confine_allow(&rules, work->output, ACCESS_READ | ACCESS_WRITE);
    /* Each level of a tree takes a descriptor. */
    descriptors_raise_limit();
    umask(077);
    confine_erase_environment();
    return confine(&rules, work->effort, error) < 0 ? fail_prefix(error, "cannot confine itself")
                                                    : 0;
}

static int write_form(const struct work *work, struct image *image, int output, struct error *error)
{
    image_prune(image);
    if (file_replace(output, CATALOG_SETTINGS, text_string(&image->settings),
                     image->settings.length, error) < 0)
        return -1;
    if (work->kind == WORK_EXT4)
        return ext4_write(image, error);
    AUTO_CLOSE int root = mkdirat(output, work->form, 0700) < 0
                              ? -1
                              : openat(output, work->form, O_DIRECTORY | O_CLOEXEC);
    return root < 0 ? fail_errno(error, "cannot write in %s", work->output)
                    : directory_write(image, root, error);
}

static int write_layout(const struct work *work, struct image *image, int output,
                        struct error *error)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    AUTO_LAYER struct layer layer = {0};
    if (work->kind == WORK_FLATTEN) {
        layer_from_tree(image, &layer);
        text_add_n(&manifest.settings, text_string(&image->settings), image->settings.length);
    } else if (source_manifest(*work->sources, &manifest, error) < 0 ||
               overlay_read(image, work->upper, work->left_out, &layer, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int blobs = openat(output, LAYOUT_BLOBS, O_DIRECTORY | O_CLOEXEC);
    if (blobs < 0)
        return fail_errno(error, "cannot write in %s", work->output);
    if (layout_add_layer(image, &layer, blobs, &manifest, error) < 0)
        return -1;
    return layout_finish(output, &manifest, error);
}

/* The file that holds the sources' data while they are merged. */
static int open_data(const struct work *work, int output)
{
    const char *name = work->kind == WORK_EXT4 ? work->form : "data";
    AUTO_CLOSE int fd = openat(output, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || (work->kind != WORK_EXT4 && unlinkat(output, name, 0) < 0))
        return -1;
    return fd_take(&fd);
}

static int do_work(const struct work *work, struct error *error)
{
    if (confine_worker(work, error) < 0)
        return -1;
    AUTO_CLOSE int output = open(work->output, O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int data = output < 0 ? -1 : open_data(work, output);
    if (data < 0)
        return fail_errno(error, "cannot write in %s", work->output);
    AUTO_IMAGE struct image image;
    image_init(&image, data, work->options);
    image.is_for_host = true;
    image.store.is_temporary = work->kind != WORK_EXT4;
    for (char *const *source = work->sources; *source != NULL; source++) {
        if (source_add_as(&image, *source, work->title, error) < 0)
            return -1;
    }
    return work->form ? write_form(work, &image, output, error)
                      : write_layout(work, &image, output, error);
}

int worker_run(const struct work *work, struct error *error)
{
    struct child child;
    const pid_t pid = child_fork(&child, error);
    if (child.pid == 0)
        _exit(pid < 0 || do_work(work, error) < 0 ? refuse(error) : 0);
    if (pid < 0)
        return -1;
    child_wait(&child, -1);
    close(child.signals);
    if (child_restore_signals(&child, error) < 0)
        return -1;
    const int status = exit_status_of(child.wait_status);
    if (status > EXIT_SIGNAL_BASE)
        return fail(error, "the unpacking was ended by signal %d", status - EXIT_SIGNAL_BASE);
    return status == 0 ? 0 : fail(error, "%s", "");
}

int worker_make_directory(struct work work, const char *path, struct error *error)
{
    AUTO_FREE char *target = path_absolute(path, error);
    if (target == NULL)
        return -1;
    for (size_t end = strlen(target); end > 1 && target[end - 1] == '/'; end--)
        target[end - 1] = '\0';
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, target, &names, error) < 0 && error->code != ENOENT)
        return -1;
    if (names.count > 0)
        return fail(error, "%s is not empty; remove it, or name a new directory", path);
    AUTO_FREE char *parent = path_parent(target);
    AUTO_FREE char *draft = path_join(parent, ".cordon-draft-XXXXXX");
    if (mkdtemp(draft) == NULL)
        return fail_errno(error, "cannot write in %s", parent);
    work.kind = WORK_DIRECTORY;
    work.output = draft;
    work.form = catalog_form(IMAGE_DIRECTORY);
    AUTO_FREE char *made = path_join(draft, work.form);
    int result = worker_run(&work, error);
    if (result == 0 && rename(made, target) < 0)
        result = fail_errno(error, "cannot make %s", path);
    struct error ignored;
    tree_remove(AT_FDCWD, draft, &ignored);
    return result;
}
