/* Where a repository's history ends, read from its files. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "git/history.h"
#include "git/history_formats.h"

enum {
    /* Of a longer file only this much is read, from its end. */
    REF_BYTES = 64 << 10,
    TABLE_BYTES = 64 << 20,
    /* With these an earlier command cannot make the next one slow to start. */
    MOST_BYTES = 256 << 20,
    MOST_FILES = 100000,
    MOST_DEPTH = 32,
};

struct gathering {
    struct strlist *tips;
    size_t bytes;
    size_t files;
};

typedef void refs_parser(const void *bytes, size_t length, struct strlist *tips);

static int open_below(struct gathering *gathering, int directory, const char *name, int flags)
{
    if (directory < 0 || ++gathering->files > MOST_FILES || gathering->bytes > MOST_BYTES)
        return -1;
    return open_resolving(directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | flags,
                          RESOLVE_NO_SYMLINKS);
}

static void read_file(struct gathering *gathering, int directory, const char *name, size_t limit,
                      refs_parser *parse)
{
    AUTO_CLOSE int fd = open_below(gathering, directory, name, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return;
    const size_t size = (size_t)status.st_size < limit ? (size_t)status.st_size : limit;
    AUTO_FREE char *bytes = mem_resize(NULL, size, 1);
    const ssize_t length = pread(fd, bytes, size, status.st_size - (off_t)size);
    gathering->bytes += size;
    if (length <= 0)
        return;
    /* The end of a long reflog starts in the middle of a line, whose message could hold a name. */
    const char *start = (off_t)size == status.st_size ? bytes : memchr(bytes, '\n', (size_t)length);
    if (start != NULL)
        parse(start, (size_t)(bytes + length - start), gathering->tips);
}

static DIR *open_directory(struct gathering *gathering, int parent, const char *name)
{
    AUTO_CLOSE int fd = open_below(gathering, parent, name, O_DIRECTORY);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (directory != NULL)
        fd_take(&fd);
    return directory;
}

/* No reference, table or worktree has a name that starts with a dot. */
static const struct dirent *next_entry(const struct gathering *gathering, DIR *directory)
{
    const struct dirent *entry = NULL;
    while (gathering->files <= MOST_FILES && (entry = readdir(directory)) && *entry->d_name == '.')
        entry = NULL;
    return entry;
}

static void read_directory(struct gathering *gathering, int parent, const char *name, int depth,
                           refs_parser *parse)
{
    DIR *directory = depth > 0 ? open_directory(gathering, parent, name) : NULL;
    if (directory == NULL)
        return;
    const size_t limit = parse == refs_parse_table ? TABLE_BYTES : REF_BYTES;
    for (const struct dirent *entry; (entry = next_entry(gathering, directory)) != NULL;) {
        if (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN)
            read_file(gathering, dirfd(directory), entry->d_name, limit, parse);
        if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
            read_directory(gathering, dirfd(directory), entry->d_name, depth - 1, parse);
    }
    closedir(directory);
}

/* What the common directory and each worktree's directory have. */
static void read_git_dir(struct gathering *gathering, int git_dir)
{
    static const char *const files[] = {"HEAD", "ORIG_HEAD", "MERGE_HEAD", "FETCH_HEAD",
                                        "logs/HEAD"};
    read_directory(gathering, git_dir, "refs", MOST_DEPTH, refs_parse_lines);
    read_directory(gathering, git_dir, "reftable", 1, refs_parse_table);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        read_file(gathering, git_dir, files[i], REF_BYTES, refs_parse_lines);
}

void history_tips(const char *common_dir, struct strlist *tips)
{
    struct gathering gathering = {.tips = tips};
    AUTO_CLOSE int common = open(common_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* Packing writes packed-refs before it removes the loose files, so this order misses none. */
    read_git_dir(&gathering, common);
    read_file(&gathering, common, "packed-refs", TABLE_BYTES, refs_parse_lines);
    read_file(&gathering, common, "logs/refs/stash", REF_BYTES, refs_parse_lines);

    DIR *worktrees = open_directory(&gathering, common, "worktrees");
    if (worktrees == NULL)
        return;
    for (const struct dirent *entry; (entry = next_entry(&gathering, worktrees)) != NULL;) {
        AUTO_CLOSE int own = open_below(&gathering, dirfd(worktrees), entry->d_name, O_DIRECTORY);
        read_git_dir(&gathering, own);
    }
    closedir(worktrees);
}
