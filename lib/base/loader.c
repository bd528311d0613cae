#include "base/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/text.h"

/* The kernel follows this many interpreters. */
enum {
    DEEPEST = 5
};

struct head {
    char bytes[8192];
    size_t length;
};

static int read_head(const char *path, struct head *head)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, head->bytes, sizeof(head->bytes) - 1);
    if (length < 0)
        return -1;
    head->length = (size_t)length;
    head->bytes[length] = '\0';
    return 0;
}

bool loader_is_text(const char *path)
{
    int saved = errno;
    struct head head;
    bool text = read_head(path, &head) == 0 &&
                (strchr(head.bytes, '\n') != NULL || strlen(head.bytes) == head.length) &&
                !str_after(head.bytes, ELFMAG);
    errno = saved;
    return text;
}

bool loader_is_needed(const char *path)
{
    struct head head;
    const char *name;
    return read_head(path, &head) == 0 && head.length > 0 &&
           (!str_after(head.bytes, ELFMAG) ||
            elf_find_loader(cursor_over(head.bytes, head.length), &name));
}

static char *elf_loader(const struct head *head)
{
    const char *name;
    elf_find_loader(cursor_over(head->bytes, head->length), &name);
    return name ? str_copy(name) : NULL;
}

static char *interpreter(const struct head *head)
{
    const char *line = str_after(head->bytes, "#!");
    if (line == NULL)
        return NULL;
    line += strspn(line, " \t");
    return str_copy_n(line, strcspn(line, " \t\n"));
}

char *loader_next(const char *path)
{
    struct head head;
    if (read_head(path, &head) < 0)
        return NULL;
    char *next = interpreter(&head);
    return next ? next : elf_loader(&head);
}

/*
 * Since Linux 6.8 execve opens the file before it reads argv, so a bad argv tests the right to
 * execute without running anything. Older kernels always answer EFAULT.
 */
static bool execution_denied(const char *path, const uint64_t key[2])
{
    return syscall(SYS_execve, path, 1L, 0L, key[0], key[1]) < 0 && errno == EACCES;
}

/* What is wrong with one file of the three, or NULL. */
static const char *fault_of(const char *path, bool in_view, const uint64_t key[2],
                            struct head *head)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        if (errno != ENOENT)
            return "cannot be reached";
        return in_view ? "does not exist, or lacks a grant; --rox gives one" : "does not exist";
    }
    if (!S_ISREG(status.st_mode))
        return "is not a regular file";
    if ((status.st_mode & 0111) == 0)
        return "is not executable; chmod +x makes it so";
    if (access(path, X_OK) < 0 || read_head(path, head) < 0 || execution_denied(path, key))
        return "lacks a grant to execute; --rox gives one";
    return NULL;
}

void loader_explain(const char *path, int code, bool in_view, const uint64_t key[2],
                    struct error *error)
{
    AUTO_TEXT struct text others = {0};
    AUTO_FREE char *next = str_copy(path);
    const char *role = NULL;
    for (int depth = 0; next != NULL && depth < DEEPEST && (code == EACCES || code == ENOENT);
         depth++) {
        AUTO_FREE char *file = next;
        next = NULL;
        struct head head = {0};
        const char *fault = fault_of(file, in_view, key, &head);
        if (fault != NULL && role == NULL)
            error_set(error, "cannot execute %s: it %s", path, fault);
        else if (fault != NULL)
            error_set(error, "cannot execute %s: its %s %s %s", path, role, file, fault);
        if (fault != NULL)
            return;
        if (role != NULL)
            text_addf(&others, ", or its %s %s", role, file);
        next = interpreter(&head);
        role = next ? "interpreter" : "loader";
        if (next == NULL)
            next = elf_loader(&head);
    }
    if (code == EACCES)
        error_set(error, "cannot execute %s: it%s%s lacks a grant to execute; --rox gives one",
                  path, text_string(&others), others.length ? "," : "");
    else
        error_set(error, "cannot execute %s: %s", path, strerror(code));
}
