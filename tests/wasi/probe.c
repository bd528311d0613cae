/*
 * A guest that does what its arguments say, in order: probe ACTION [OPERAND]... [ACTION ...]...
 * It stops at the first failure, with a message and status 1. It also builds natively, as the
 * control for each denial.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): wasi-libc has none */

static int copy(int from)
{
    static char block[65536];
    ssize_t length;
    while ((length = read(from, block, sizeof(block))) > 0)
        fwrite(block, 1, (size_t)length, stdout);
    return from < 0 || length < 0 ? -1 : 0;
}

static int cat(const char *path)
{
    int fd = open(path, O_RDONLY);
    return fd < 0 ? -1 : copy(fd);
}

static int put(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    return fd < 0 || write(fd, text, strlen(text)) < 0 ? -1 : close(fd);
}

static int list(const char *path)
{
    DIR *directory = opendir(path);
    if (directory == NULL)
        return -1;
    for (const struct dirent *entry; errno = 0, (entry = readdir(directory)) != NULL;) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            puts(entry->d_name);
    }
    return errno ? -1 : closedir(directory);
}

static int print_all(char **strings)
{
    for (; *strings != NULL; strings++)
        printf("[%s]\n", *strings);
    return 0;
}

/* Prints how much of the memory that it gets is not zero, and leaves none of it so. */
static int allocate(long megabytes)
{
    size_t size = (size_t)megabytes << 20;
    volatile char *block = sbrk((intptr_t)size);
    if (block == (void *)-1)
        return -1;
    int dirty = 0;
    for (size_t i = 0; i < size; i += 4096) {
        dirty += block[i] != 0;
        block[i] = 1;
    }
    return printf("dirty %d\n", dirty);
}

static int hog(void)
{
    while (sbrk(1 << 20) != (void *)-1) {
    }
    abort();
}

static int spin(void)
{
    for (volatile unsigned long turns = 0;; turns++) {
    }
    return 0;
}

static int count_aloud(void)
{
    for (int i = 0; printf("%d\n", i) > 0 && fflush(stdout) == 0; i++) {
    }
    return -1;
}

static int await(const char *path)
{
    for (int i = 0; i < 6000 && access(path, F_OK) < 0; i++)
        usleep(10000);
    return 0;
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

/* Returns how many words it took, or -1. */
static int act(char **word)
{
    static int calls;
    struct stat status;
#define ACTION(name, operands, result) \
    if (strcmp(word[0], name) == 0)    \
    return (result) < 0 ? -1 : 1 + (operands)
    ACTION("cat", 1, cat(word[1]));
    ACTION("put", 2, put(word[1], word[2]));
    ACTION("ls", 1, list(word[1]));
    ACTION("stat", 1, lstat(word[1], &status));
    ACTION("touch", 1, utimensat(AT_FDCWD, word[1], (struct timespec[]){{1, 0}, {1, 0}}, 0));
    ACTION("mkdir", 1, mkdir(word[1], 0755));
    ACTION("rm", 1, remove(word[1]));
    ACTION("mv", 2, rename(word[1], word[2]));
    ACTION("ln", 2, link(word[1], word[2]));
    ACTION("symlink", 2, symlink(word[1], word[2]));
    ACTION("stdin", 0, copy(STDIN_FILENO));
    ACTION("fd", 1, copy((int)number(word[1])));
    ACTION("say", 1, puts(word[1]));
    ACTION("complain", 1, fputs(word[1], stderr));
    ACTION("env", 0, print_all(environ));
    ACTION("isatty", 0, printf("%d\n", isatty(STDOUT_FILENO)));
    ACTION("calls", 0, printf("%d\n", ++calls));
    ACTION("alloc", 1, allocate(number(word[1])));
    ACTION("hog", 0, hog());
    ACTION("spin", 0, spin());
    ACTION("count", 0, count_aloud());
    ACTION("sleep", 1, (int)sleep((unsigned)number(word[1])));
    ACTION("await", 1, await(word[1]));
    ACTION("peek", 1, printf("%d\n", *(volatile char *)strtoul(word[1], NULL, 0)));
    ACTION("abort", 0, (abort(), 0));
    ACTION("exit", 1, (exit((int)number(word[1])), 0));
    errno = EINVAL;
    return -1;
}

int main(int argc, char **argv)
{
    for (int i = 1, taken; i < argc; i += taken) {
        if (strcmp(argv[i], "args") == 0)
            return print_all(argv + i + 1);
        if ((taken = act(argv + i)) < 0) {
            perror(argv[i]);
            return 1;
        }
        fflush(stdout);
    }
    return 0;
}
