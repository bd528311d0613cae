#include "image/kernel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "image/binary.h"
#include "image/decompress.h"

enum {
    KERNEL_BYTES_MOST = 1 << 30
};

void kernel_init(struct kernel *kernel)
{
    *kernel = (struct kernel){0};
    modules_init(&kernel->modules);
}

void kernel_free(struct kernel *kernel)
{
    text_free(&kernel->vmlinux);
    free(kernel->release);
    modules_free(&kernel->modules);
}

static int take_image(struct kernel *kernel, struct cursor file, struct error *error)
{
    kernel->was_compressed = is_packed_kernel(file);
    if (kernel->was_compressed && packed_kernel_payload(file, &file, error) < 0)
        return -1;
    if (decompress_bytes(file.next, file.left, KERNEL_BYTES_MOST, &kernel->vmlinux, error) < 0)
        return -1;
    kernel->release =
        vmlinux_release(cursor_over(kernel->vmlinux.data, kernel->vmlinux.length), error);
    return kernel->release ? 0 : -1;
}

static int read_package_files(struct kernel *kernel, struct stream *member, struct error *error)
{
    AUTO_DECOMPRESSOR struct decompressor decompressor = {0};
    AUTO_READER struct reader tar = {0};
    if (decompressor_open(&decompressor, member, error) < 0 ||
        reader_open(&tar, READ_TAR, decompressor.output, error) < 0)
        return -1;
    int more;
    while ((more = reader_next(&tar, error)) > 0) {
        const char *path = archive_entry_pathname(tar.entry);
        AUTO_TEXT struct text image = {0};
        if (archive_entry_size(tar.entry) == 0)
            continue;
        if (kernel->release == NULL && str_after(path_base(path), "vmlinuz")) {
            if (stream_collect(&tar.data, KERNEL_BYTES_MOST, &image, error) < 0 ||
                take_image(kernel, cursor_over(image.data, image.length), error) < 0)
                return fail_prefix(error, "%s", path);
        } else if (modules_want(&kernel->modules, path) &&
                   modules_take(&kernel->modules, path, &tar.data, error) < 0) {
            return -1;
        }
    }
    return more;
}

static int read_package(struct kernel *kernel, const void *bytes, size_t length,
                        struct error *error)
{
    struct memory_stream memory = memory_stream_over(bytes, length);
    AUTO_READER struct reader package = {0};
    if (reader_open(&package, READ_AR, &memory.stream, error) < 0)
        return -1;
    int more;
    while ((more = reader_next(&package, error)) > 0) {
        if (str_after(archive_entry_pathname(package.entry), "data.tar"))
            return read_package_files(kernel, &package.data, error);
    }
    return more;
}

int kernel_parse(struct kernel *kernel, const void *bytes, size_t length, struct error *error)
{
    static const char ar_magic[] = "!<arch>\n";
    if (length < strlen(ar_magic) || memcmp(bytes, ar_magic, strlen(ar_magic)) != 0)
        return take_image(kernel, cursor_over(bytes, length), error);
    while (modules_want_more(&kernel->modules)) {
        if (read_package(kernel, bytes, length, error) < 0)
            return -1;
    }
    if (kernel->release == NULL)
        return fail(error,
                    "the package has no vmlinuz; one that only depends on a kernel will not do");
    return 0;
}

static int find_modules(struct kernel *kernel, const char *directory, struct error *error)
{
    if (directory != NULL)
        return modules_search(&kernel->modules, directory, error);
    /* A package that has modules has this list too. */
    if (kernel->modules.built_in.length > 0)
        return 0;
    AUTO_FREE char *installed = path_join("/lib/modules", kernel->release);
    if (access(installed, F_OK) == 0)
        return modules_search(&kernel->modules, installed, error);
    if (!kernel->was_compressed)
        return 0;
    return fail(error,
                "its modules are not in %s; name their directory with --modules, or an "
                "empty one if the drivers are built in",
                installed);
}

int kernel_load(struct kernel *kernel, const char *path, const char *modules, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    AUTO_FREE struct file_stream *file = file_stream_new(fd);
    AUTO_TEXT struct text contents = {0};
    if (stream_collect(&file->stream, KERNEL_BYTES_MOST, &contents, error) < 0 ||
        kernel_parse(kernel, text_string(&contents), contents.length, error) < 0 ||
        find_modules(kernel, modules, error) < 0 ||
        modules_order(&kernel->modules, kernel->release, error) < 0)
        return fail_prefix(error, "%s", path);
    return 0;
}
