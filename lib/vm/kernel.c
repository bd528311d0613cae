#include "vm/kernel.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/tool.h"
#include "vm/arch.h"

static char *real_path(const char *directory, const char *name, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, name);
    char *real = realpath(path, NULL);
    if (real == NULL) {
        error_set_errno(error, "cannot use %s", path);
        error_advise(error, "rootfsmk --kernel makes such a directory");
    }
    return real;
}

static int use_directory(const char *directory, struct vm_kernel *kernel, struct error *error)
{
    kernel->elf = real_path(directory, "vmlinux", error);
    kernel->initrd = kernel->elf ? real_path(directory, "initrd", error) : NULL;
    return kernel->initrd ? 0 : -1;
}

/* Begins an entry of a newc archive at the next multiple of four, and pads its name likewise. */
static int add_entry(int archive, const char *name, unsigned mode, off_t size)
{
    static const char zeroes[4] = {0};
    AUTO_TEXT struct text header = {0};
    text_addf(&header, "070701%08x%08x%016x%08x%08x%08x%032x%08zx%08x%s", 1U, mode, 0U, 1U, 0U,
              (unsigned)size, 0U, strlen(name) + 1, 0U, name);
    text_add_n(&header, zeroes, 4 - header.length % 4);
    if (write_all(archive, zeroes, -(size_t)lseek(archive, 0, SEEK_CUR) % 4) < 0)
        return -1;
    return write_all(archive, header.data, header.length);
}

/* The kernel's built-in initramfs, which is unpacked first, has /dev/console. */
static int use_elf(const char *source, const char *init, struct vm_kernel *kernel,
                   struct error *error)
{
    kernel->elf = real_path(".", source, error);
    if (kernel->elf == NULL)
        return -1;
    struct stat status;
    AUTO_CLOSE int fd = open(init, O_RDONLY | O_CLOEXEC);
    kernel->initrd_fd = memfd_create("initrd", MFD_CLOEXEC);
    if (fd < 0 || kernel->initrd_fd < 0 || fstat(fd, &status) < 0 ||
        add_entry(kernel->initrd_fd, "init", S_IFREG | 0755, status.st_size) < 0 ||
        sendfile(kernel->initrd_fd, fd, NULL, (size_t)status.st_size) != status.st_size ||
        add_entry(kernel->initrd_fd, "TRAILER!!!", 0, 0) < 0)
        return fail_errno(error, "cannot make an initramfs of %s", init);
    return 0;
}

static uint64_t version_of(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    return hash_bytes(facts, sizeof(facts));
}

static void drop_older(const char *cache, const char *prefix, const char *current)
{
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, cache, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(cache, *name);
        if (str_after(*name, prefix) && !str_equal(path, current))
            tree_remove(AT_FDCWD, path, &ignored);
    }
}

static int prepare(const char *source, const char *cache, const char *target, struct error *error)
{
    struct run_directory work = {0};
    if (run_directory_make(cache, &work, error) < 0)
        return -1;
    AUTO_FREE char *made = path_join(work.path, "kernel");
    AUTO_STRLIST struct strlist words = {0};
    strlist_add_all(&words, (char *[]){"rootfsmk", "--kernel", (char *)source, "-o", made, NULL});
    int result = tool_run(&words, -1, error);
    if (result > 0)
        result = fail(error, "cannot prepare the kernel %s", source);
    /* Another run may have been quicker. */
    if (result == 0 && rename(made, target) < 0 && errno != ENOTEMPTY && errno != EEXIST)
        result = fail_errno(error, "cannot keep the kernel in %s", target);
    run_directory_remove(&work);
    return result;
}

/* Keeps cordon-gc away until this process ends. False if the directory is not there. */
static bool hold(const char *directory)
{
    AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        flock(fd, LOCK_SH);
    if (access(directory, F_OK) < 0)
        return false;
    fd_take(&fd);
    return true;
}

static int use_cache(const char *source, const char *init, struct vm_kernel *kernel,
                     struct error *error)
{
    AUTO_FREE char *cache = dirs_cache("kernels", error);
    AUTO_FREE char *absolute = cache ? path_absolute(source, error) : NULL;
    if (absolute == NULL)
        return -1;
    AUTO_FREE char *both = str_format("%s %s", absolute, init);
    AUTO_FREE char *prefix = str_format("%016" PRIx64 "-", hash_bytes(both, strlen(both)));
    AUTO_FREE char *directory =
        str_format("%s/%s%016" PRIx64, cache, prefix, version_of(source) + 3 * version_of(init));
    if (!hold(directory)) {
        if (prepare(absolute, cache, directory, error) < 0)
            return -1;
        hold(directory);
        drop_older(cache, prefix, directory);
    }
    return use_directory(directory, kernel, error);
}

int vm_kernel_find(const char *source, struct vm_kernel *kernel, struct error *error)
{
    *kernel = (struct vm_kernel){.initrd_fd = -1};
    char magic[SELFMAG] = {0};
    AUTO_CLOSE int fd = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, magic, sizeof(magic)) < 0) {
        return errno == EISDIR ? use_directory(source, kernel, error)
                               : fail_errno(error, "cannot read the kernel %s", source);
    }
    AUTO_FREE char *init = program_find("fcinit", error);
    if (init == NULL)
        return -1;
    const bool is_ready = arch.boots_elf && memcmp(magic, ELFMAG, SELFMAG) == 0;
    return (is_ready ? use_elf : use_cache)(source, init, kernel, error);
}

void vm_kernel_free(struct vm_kernel *kernel)
{
    free(kernel->elf);
    free(kernel->initrd);
    cleanup_close(&kernel->initrd_fd);
}
