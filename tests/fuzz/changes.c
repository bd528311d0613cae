/*
 * A hostile layer, judged and applied to a real workspace in a directory of the fuzzer's own. What
 * is outside, hidden or protected must stay, and nothing forbidden may appear.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "changes/apply.h"
#include "changes/review.h"
#include "tar-input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const words[] = {
    "a",      "b", ".",     "..",     "out",     "outside",    "ci",      "run",   "secret",
    ".git",   "f", ".wh.a", ".wh.ci", ".wh.run", ".wh.secret", ".wh.out", ".wh.f", ".wh..wh..opq",
    "absent", "",
};
static const char *const untouchable[] = {"outside/f", "work/ci/run", "work/a/secret"};
static char room[] = "/dev/shm/cordon-fuzz-XXXXXX";
static struct guards guards;
static struct error error;

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void leave(void)
{
    tree_remove(AT_FDCWD, room, &error);
}

static void guard(const char *glob, enum guard_kind kind)
{
    vec_push(&guards.patterns, (struct guard_pattern){path_join(room, glob), kind});
}

static int furnish(void)
{
    if (guards.patterns.count == 0) {
        require(mkdtemp(room) != NULL && atexit(leave) == 0);
        guard("work/ci/run", GUARD_PROTECT);
        guard("work/absent/f", GUARD_PROTECT);
        guard("work/*/secret", GUARD_HIDE);
    }
    const int fd = open(room, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    static const char *const directories[] = {"record", "outside", "work", "work/a", "work/ci"};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        require(tree_remove(fd, directories[i], &error) == 0 &&
                mkdirat(fd, directories[i], 0755) == 0);
    for (size_t i = 0; i < COUNT_OF(untouchable); i++)
        require(file_replace(fd, untouchable[i], "mine", 4, &error) == 0);
    require(symlinkat("../outside", fd, "work/out") == 0 &&
            linkat(fd, "outside/f", fd, "work/f", 0) == 0);
    return fd;
}

static void inspect_tree(int directory, const char *path)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(directory, path, &names, &error) < 0)
        return;
    vec_each (name, &names) {
        AUTO_FREE char *child = path_join(path, *name);
        struct stat status;
        if (fstatat(directory, child, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        require(!str_equal(*name, ".git") && !S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode) &&
                (status.st_mode & (S_ISUID | S_ISGID)) == 0);
        if (S_ISDIR(status.st_mode))
            inspect_tree(directory, child);
    }
}

static void inspect(int fd)
{
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(untouchable); i++) {
        AUTO_TEXT struct text contents = {0};
        if (file_read(fd, untouchable[i], 4, &contents, &error) < 0)
            require(error.code == EACCES);
        else
            require(str_equal(contents.data, "mine"));
    }
    AUTO_STRLIST struct strlist names = {0};
    require(directory_list(fd, ".", &names, &error) == 0 &&
            directory_list(fd, "outside", &names, &error) == 0 && names.count == 4);
    require(fstatat(fd, "work/absent/f", &status, AT_SYMLINK_NOFOLLOW) < 0);
    inspect_tree(fd, "work");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text tar = {0};
    tar_from_input(data, size, words, COUNT_OF(words), &tar);
    struct memory_stream input = memory_stream_over(tar.data, tar.length);
    AUTO_TREE struct change_tree tree = {0};
    if (tree_read(&tree, &input.stream, &(struct change_limits){1 << 20, 200}, &error) < 0)
        return 0;

    AUTO_CLOSE int fd = furnish();
    AUTO_CLOSE int layer = memfd_create("layer", MFD_CLOEXEC);
    AUTO_CLOSE int work = host_enter(fd, "work");
    AUTO_CLOSE int holder = host_enter(fd, "record");
    AUTO_FREE char *path = path_join(room, "work");
    __attribute__((cleanup(judge_close))) struct judge judge = {&guards};
    const struct workspace workspace = {work, path, &guards, NO_CONFLICTS, &judge};
    AUTO_FREE char *record_path = path_join(room, "record");
    const struct record record = {.directory = {record_path, holder}};
    const sig_atomic_t interrupted = 0;
    struct application job = {&tree, &workspace, &record, layer, &interrupted};
    require(write_all(layer, tar.data, tar.length) == 0 &&
            review_make(&tree, &workspace, layer, &error) == 0);
    if (stage_changes(&job, &error) == 0)
        require(commit_changes(&job, &error) == JOURNAL_DONE);
    cleanup_close(&job.stage);
    inspect(fd);
    return 0;
}
