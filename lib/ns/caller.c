#include "ns/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    SMALLEST_PAGE = 4096,
    MOST_LINKS = 40,
    /* More processor time than the kernel can spend on finding one path. */
    LONGEST_CALL_NS = 20 * 1000 * 1000,
};

size_t caller_read(pid_t thread, uint64_t address, void *bytes, size_t size)
{
    const ssize_t length = process_vm_readv(thread, &(struct iovec){bytes, size}, 1,
                                            &(struct iovec){(void *)address, size}, 1, 0);
    return length < 0 ? 0 : (size_t)length;
}

char *caller_string(pid_t thread, uint64_t address)
{
    char string[PATH_MAX + SMALLEST_PAGE];
    /* A page at a time, since the next one may not be mapped. */
    for (size_t length = 0, size; length < PATH_MAX; length += size) {
        size = caller_read(thread, address + length, string + length,
                           SMALLEST_PAGE - (address + length) % SMALLEST_PAGE);
        if (size == 0)
            break;
        if (memchr(string + length, '\0', size) != NULL)
            return str_copy(string);
    }
    return NULL;
}

static bool read_link(int directory, const char *path, char target[PATH_MAX])
{
    const ssize_t length = readlinkat(directory, path, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

struct walk {
    pid_t thread;
    int root;
    /* Whether to look for links at all. */
    bool looks;
    int links_left;
    /* Empty for the root. */
    struct text real;
};

static bool walk_on(struct walk *walk, const char *rest, bool follow)
{
    struct text *real = &walk->real;
    if (*rest == '/')
        text_truncate(real, 0);
    for (size_t length; *(rest += strspn(rest, "/")) != '\0'; rest += length) {
        length = strcspn(rest, "/");
        const size_t parent = real->length;
        if (length == 2 && str_after(rest, "..") && parent > 0)
            text_truncate(real, (size_t)(strrchr(real->data, '/') - real->data));
        if (length <= 2 && strspn(rest, ".") >= length)
            continue;
        text_add(real, "/");
        text_add_n(real, rest, length);
        char target[PATH_MAX];
        if (!walk->looks || (!follow && rest[length + strspn(rest + length, "/")] == '\0'))
            continue;
        if (str_equal(real->data, "/proc/self"))
            snprintf(target, sizeof(target), "%d", caller_process(walk->thread));
        else if (str_equal(real->data, "/proc/thread-self"))
            snprintf(target, sizeof(target), "%d", walk->thread);
        else if (!read_link(walk->root, real->data + 1, target))
            continue;
        text_truncate(real, parent);
        if (--walk->links_left < 0 || !walk_on(walk, target, true))
            return false;
    }
    return true;
}

char *caller_path(pid_t thread, int root, int directory, uint64_t address, bool follow)
{
    AUTO_FREE char *given = caller_string(thread, address);
    char link[48], base[PATH_MAX] = "/";
    snprintf(link, sizeof(link), directory == AT_FDCWD ? "%d/cwd" : "%d/fd/%d", thread, directory);
    if (given == NULL || *given == '\0' ||
        (*given != '/' && (!read_link(AT_FDCWD, link, base) || *base != '/')))
        return NULL;
    AUTO_FREE char *path = path_join(base, given);
    /* Most paths go through no link, and one call shows it. */
    AUTO_CLOSE int fd = open_resolving(root, path, O_PATH | (follow ? 0 : O_NOFOLLOW),
                                       RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    struct walk walk = {thread, root, fd < 0 && errno != ENOENT, MOST_LINKS};
    const bool found = walk_on(&walk, path, follow);
    AUTO_TEXT struct text real = walk.real;
    return found && real.length > 0 ? text_take(&real) : NULL;
}

static bool read_entry(pid_t thread, const char *name, char *text, size_t size)
{
    char path[48];
    snprintf(path, sizeof(path), "%d/%s", thread, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

pid_t caller_process(pid_t thread)
{
    char status[256];
    read_entry(thread, "status", status, sizeof(status));
    const char *line = strstr(status, "\nTgid:");
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

mode_t caller_umask(pid_t thread)
{
    char status[256];
    read_entry(thread, "status", status, sizeof(status));
    const char *line = strstr(status, "\nUmask:");
    return line ? (mode_t)strtoul(line + strlen("\nUmask:"), NULL, 8) : 077;
}

bool caller_is_git(pid_t thread)
{
    char name[32];
    return read_entry(thread, "comm", name, sizeof(name)) && str_equal(name, "git\n");
}

bool caller_has_argument(pid_t thread, const char *words)
{
    char line[1024] = "";
    read_entry(thread, "cmdline", line, sizeof(line) - 1);
    for (const char *word = line; *word != '\0'; word += strlen(word) + 1) {
        if (str_list_has(words, ',', word))
            return true;
    }
    return false;
}

bool caller_shares_view(pid_t thread)
{
    AUTO_FREE char *path = str_format("%d/ns/mnt", thread);
    struct stat theirs, ours;
    return stat(path, &theirs) == 0 && stat("self/ns/mnt", &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}

bool caller_has_returned(pid_t thread, int number, uint64_t *runtime)
{
    char text[256];
    if (!read_entry(thread, "syscall", text, sizeof(text)))
        return errno == ENOENT || errno == ESRCH;
    if (!str_after(text, "running"))
        return strtol(text, NULL, 10) != number;
    read_entry(thread, "schedstat", text, sizeof(text));
    const uint64_t now = strtoull(text, NULL, 10);
    if (*runtime == 0)
        *runtime = now;
    return now - *runtime > LONGEST_CALL_NS;
}
