/* The initial file system of a guest, and the directory that holds it beside the kernel. */
#include "image/kernel.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/file.h"
#include "image/binary.h"

enum {
    INIT_BYTES_MOST = 64 << 20
};

static la_ssize_t append(struct archive *archive, void *text, const void *bytes, size_t length)
{
    (void)archive;
    text_add_n(text, bytes, length);
    return (la_ssize_t)length;
}

/* The only device is the console. */
static bool add_entry(struct archive *cpio, const char *path, mode_t mode, const struct text *data)
{
    const size_t length = data ? data->length : 0;
    struct archive_entry *entry = archive_entry_new();
    if (entry == NULL)
        out_of_memory();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_nlink(entry, 1);
    archive_entry_set_size(entry, (la_int64_t)length);
    archive_entry_set_rdev(entry, S_ISCHR(mode) ? makedev(5, 1) : 0);
    const bool added = archive_write_header(cpio, entry) == ARCHIVE_OK &&
                       (length == 0 || archive_write_data(cpio, data->data, length) > 0);
    archive_entry_free(entry);
    return added;
}

static int make_initrd(const struct modules *modules, const struct text *init, struct text *initrd,
                       struct error *error)
{
    struct archive *cpio = archive_write_new();
    if (cpio == NULL)
        out_of_memory();
    bool good = archive_write_set_format_cpio_newc(cpio) == ARCHIVE_OK &&
                archive_write_open(cpio, initrd, NULL, append, NULL) == ARCHIVE_OK &&
                add_entry(cpio, "dev", S_IFDIR | 0755, NULL) &&
                add_entry(cpio, "dev/console", S_IFCHR | 0600, NULL) &&
                add_entry(cpio, "init", S_IFREG | 0755, init) &&
                add_entry(cpio, "modules", S_IFDIR | 0755, NULL);
    for (size_t i = 0; good && i < modules->order.count; i++) {
        const struct module *module = &modules->wanted.items[modules->order.items[i]];
        AUTO_FREE char *path = str_format("modules/%02zu-%s.ko", i, module->name);
        good = add_entry(cpio, path, S_IFREG | 0644, &module->contents);
    }
    good = good && archive_write_close(cpio) == ARCHIVE_OK;
    if (!good)
        error_set(error, "cannot make the initrd: %s", archive_error_string(cpio));
    archive_write_free(cpio);
    return good ? 0 : -1;
}

static int write_file(int directory, const char *name, const struct text *contents)
{
    AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd < 0 || write_all(fd, contents->data, contents->length) < 0 ? -1 : fsync(fd);
}

static int check_replaceable(const char *directory, struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, directory, &names, error) < 0)
        return error->code == ENOENT ? 0 : -1;
    vec_each (name, &names) {
        if (!str_list_has("vmlinux,initrd", ',', *name))
            return fail(error, "cannot replace %s: it holds %s; name a new directory", directory,
                        *name);
    }
    return 0;
}

/* A directory that this replaces is left under the draft's name, for remove_draft. */
static int publish(void *context, struct error *error)
{
    const struct kernel_draft *draft = context;
    const mode_t mask = umask(0);
    if (check_replaceable(draft->directory, error) < 0)
        return -1;
    if (chmod(draft->path, 0777 & ~mask) == 0 &&
        directory_publish(AT_FDCWD, draft->path, draft->directory, NULL) == 0)
        return 0;
    return fail_errno(error, "cannot write %s", draft->directory);
}

static void remove_draft(void *context)
{
    struct error ignored;
    tree_remove(AT_FDCWD, ((const struct kernel_draft *)context)->path, &ignored);
}

int kernel_draft_open(struct kernel_draft *draft, const char *directory, struct error *error)
{
    size_t length = strlen(directory);
    while (length > 1 && directory[length - 1] == '/')
        length--;
    *draft = (struct kernel_draft){.directory = directory,
                                   .path = str_format("%.*s.XXXXXX", (int)length, directory)};
    if (mkdtemp(draft->path) == NULL)
        return fail_errno(error, "cannot write %s", directory);
    const struct deputy_task task = {.act = publish, .tidy = remove_draft, .context = draft};
    if (deputy_start(&draft->publisher, task, error) == 0)
        return 0;
    remove_draft(draft);
    return -1;
}

void kernel_draft_close(struct kernel_draft *draft)
{
    deputy_dismiss(&draft->publisher);
    free(draft->path);
}

int kernel_save(const struct kernel *kernel, const char *init, const struct kernel_draft *draft,
                struct error *error)
{
    AUTO_TEXT struct text program = {0};
    AUTO_TEXT struct text initrd = {0};
    if (file_read(AT_FDCWD, init, INIT_BYTES_MOST, &program, error) < 0)
        return -1;
    if (!is_static_program(cursor_over(program.data, program.length)))
        return fail(error, "%s cannot be a guest's init: it is not a static program", init);
    if (binary_machine(cursor_over(program.data, program.length)) !=
        binary_machine(cursor_over(kernel->vmlinux.data, kernel->vmlinux.length)))
        return fail(error,
                    "Linux %s is for another architecture than its init, %s; get a kernel for this "
                    "host, or name a program with --init",
                    kernel->release, init);
    if (make_initrd(&kernel->modules, &program, &initrd, error) < 0)
        return -1;
    AUTO_CLOSE int fd = open(draft->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || write_file(fd, "vmlinux", &kernel->vmlinux) < 0 ||
        write_file(fd, "initrd", &initrd) < 0)
        return fail_errno(error, "cannot write %s", draft->directory);
    return deputy_ask(&draft->publisher, error);
}
