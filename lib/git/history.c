/* The side that asks cordon-history. It needs no library, so that static programs can link it. */
#include "git/history.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "git/history_wire.h"

enum {
    /* cordon-history gives up long before this. */
    ANSWER_MS = 60000,
    LOCK_TRIES = 100,
    LOCK_PAUSE_US = 20000,
    TRY_AGAIN = 2,
};

/* It keeps none of the caller's streams, or a pipeline would wait for it. */
static int become_server(char *path, int server, char *const *environment)
{
    struct error ignored;
    sigset_t none;
    sigemptyset(&none);
    setsid();
    const int socket = fcntl(server, F_DUPFD, STDERR_FILENO + 1);
    const int null = open("/dev/null", O_RDWR);
    if (socket < 0 || null < 0 || dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0 ||
        dup2(socket, STDIN_FILENO) < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        chdir("/") < 0 || descriptors_seal(NULL, 0, &ignored) < 0)
        return EXIT_REFUSED;
    execve(path, (char *[]){path, NULL}, environment);
    return EXIT_CANNOT_EXECUTE;
}

int history_start(int server, struct error *error)
{
    AUTO_FREE char *path = program_find(HISTORY_PROGRAM, error);
    if (path == NULL)
        return -1;
    AUTO_FREE char *search = getenv("PATH") ? str_format("PATH=%s", getenv("PATH")) : NULL;
    const pid_t pid = fork();
    if (pid == 0)
        _exit(fork() == 0 ? become_server(path, server, (char *[]){search, NULL}) : 0);
    if (pid < 0)
        return fail_errno(error, "cannot start %s", HISTORY_PROGRAM);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return 0;
}

static int ask(int client, int kind, const struct history_file *file, mode_t mode,
               const struct text *content, const struct text *source,
               struct history_message *answer, struct error *error)
{
    AUTO_HISTORY_MESSAGE struct history_message question = {.kind = kind, .number = (int32_t)mode};
    text_add(&question.fields[FIELD_COMMON_DIR], file->common_dir);
    text_add(&question.fields[FIELD_NAME], file->name);
    if (mode != 0)
        text_add_n(&question.fields[FIELD_CONTENT], text_string(content), content->length);
    text_add_n(&question.fields[FIELD_SOURCE], text_string(source), source->length);

    /* One that could not confine itself has said so and left, without reading. */
    const uint64_t deadline = now_ms() + ANSWER_MS;
    if ((history_send(client, &question, deadline) < 0 && errno != EPIPE && errno != ECONNRESET) ||
        history_receive(client, answer, deadline) < 0) {
        error_set_errno(error, "%s gave no answer", HISTORY_PROGRAM);
        /* A late answer must not be taken for that of the next question. */
        shutdown(client, SHUT_RDWR);
        return -1;
    }
    if (answer->number < 0)
        return fail(error, "%s", text_string(&answer->fields[FIELD_ERROR]));
    return answer->number == 1;
}

int history_holds(int client, const struct history_file *file, const struct strlist *tips,
                  mode_t mode, const struct text *content, struct error *error)
{
    if (tips->count == 0)
        return 0;
    AUTO_TEXT struct text lines = {0};
    vec_each (tip, tips) {
        text_add(&lines, *tip);
        text_add(&lines, "\n");
    }
    AUTO_HISTORY_MESSAGE struct history_message answer = {0};
    return ask(client, HISTORY_HOLDS, file, mode, content, &lines, &answer, error);
}

/* Sets errno only. */
static int read_index(int git_dir, struct text *index, struct stat *status)
{
    AUTO_CLOSE int fd = openat(git_dir, "index", O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status->st_mode) ? read_all(fd, LARGEST_FIELD, index) : -1;
}

/* Whatever the answer says, it changes no more than one flag and the checksum. */
static bool mark_entry(struct text *index, const struct history_message *answer)
{
    const struct text *checksum = &answer->fields[FIELD_CHECKSUM];
    uint64_t offset;
    struct error ignored;
    if (checksum->length == 0 || checksum->length > 32 || checksum->length >= index->length ||
        parse_number(text_string(&answer->fields[FIELD_OFFSET]), 0, index->length - 1, &offset,
                     &ignored) < 0)
        return false;
    ((uint8_t *)index->data)[offset] |= INDEX_ASSUME_UNCHANGED;
    memcpy(index->data + index->length - checksum->length, checksum->data, checksum->length);
    return true;
}

/* The old time stays: git distrusts what an entry says of a file that is no older than the index.
 */
static int write_locked(int git_dir, int lock, const struct text *old, const struct text *new)
{
    AUTO_TEXT struct text index = {0};
    struct stat status;
    if (read_index(git_dir, &index, &status) < 0)
        return -1;
    if (index.length != old->length || memcmp(index.data, old->data, index.length) != 0)
        return TRY_AGAIN;
    if (write_all(lock, new->data, new->length) < 0 ||
        (fchown(lock, status.st_uid, status.st_gid) < 0 && errno != EPERM && errno != EINVAL) ||
        fchmod(lock, status.st_mode & 0666) < 0 ||
        futimens(lock, (struct timespec[]){status.st_atim, status.st_mtim}) < 0 ||
        renameat(git_dir, "index.lock", git_dir, "index") < 0)
        return -1;
    return 1;
}

/* Gives 1, TRY_AGAIN if the index is locked or is no longer `old`, or -1 with errno set. */
static int replace_index(int git_dir, const struct text *old, const struct text *new)
{
    AUTO_CLOSE int lock =
        openat(git_dir, "index.lock", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (lock < 0)
        return errno == EEXIST ? TRY_AGAIN : -1;
    const int result = write_locked(git_dir, lock, old, new);
    const int code = errno;
    if (result != 1)
        unlinkat(git_dir, "index.lock", 0);
    errno = code;
    return result;
}

/* The entries of a split index lie in two files, of which the second is named by its checksum. */
static bool may_be_split(int git_dir, const struct text *index)
{
    AUTO_STRLIST struct strlist names = {0};
    struct error ignored;
    bool shared = false;
    if (directory_list(git_dir, ".", &names, &ignored) == 0) {
        vec_each (name, &names)
            shared |= str_after(*name, "sharedindex.") != NULL;
    }
    return shared && memmem(index->data, index->length, "link\0", 5) != NULL;
}

static int overlook_once(int client, int git_dir, const struct history_file *file, mode_t mode,
                         const struct text *content, struct error *error)
{
    AUTO_TEXT struct text index = {0};
    struct stat status;
    if (read_index(git_dir, &index, &status) < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot read %s/index", file->git_dir);
    AUTO_HISTORY_MESSAGE struct history_message answer = {0};
    const int found = ask(client, HISTORY_OVERLOOK, file, mode, content, &index, &answer, error);
    if (found == 0 && may_be_split(git_dir, &index))
        return fail(error, "cannot mark a file in %s/index, which is split", file->git_dir);
    if (found <= 0)
        return found;

    AUTO_TEXT struct text marked = {0};
    text_add_n(&marked, index.data, index.length);
    errno = EPROTO;
    const int result = mark_entry(&marked, &answer) ? replace_index(git_dir, &index, &marked) : -1;
    return result < 0 ? fail_errno(error, "cannot write %s/index", file->git_dir) : result;
}

int history_overlook(int client, const struct history_file *file, mode_t mode,
                     const struct text *content, struct error *error)
{
    AUTO_CLOSE int git_dir =
        open_resolving(AT_FDCWD, file->git_dir, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (git_dir < 0)
        return fail_errno(error, "cannot open %s", file->git_dir);
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        const int result = overlook_once(client, git_dir, file, mode, content, error);
        if (result != TRY_AGAIN)
            return result;
        usleep(LOCK_PAUSE_US);
    }
    return fail(error, "cannot write %s/index: another git holds index.lock", file->git_dir);
}

void history_restat(const char *git_dir, git_restater *restate, int (*connect)(void *context),
                    void *context)
{
    AUTO_CLOSE int fd =
        open_resolving(AT_FDCWD, git_dir, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    AUTO_TEXT struct text old = {0};
    AUTO_TEXT struct text new = {0};
    struct stat status;
    if (fd < 0 || read_index(fd, &old, &status) < 0 || old.length == 0)
        return;
    text_add_n(&new, old.data, old.length);
    const size_t size = git_index_restat(new.data, new.length, restate, context);
    const int client = size == 0 ? -1 : connect(context);
    const struct history_file none = {.common_dir = "", .name = ""};
    AUTO_HISTORY_MESSAGE struct history_message answer = {0};
    struct error ignored;
    if (client < 0 ||
        ask(client, HISTORY_CHECKSUM, &none, (mode_t)size, &(struct text){0}, &new, &answer,
            &ignored) <= 0 ||
        answer.fields[FIELD_CHECKSUM].length != size)
        return;
    memcpy(new.data + new.length - size, answer.fields[FIELD_CHECKSUM].data, size);
    replace_index(fd, &old, &new);
}
