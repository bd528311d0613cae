#include "git/history_store.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"
#include "confine/filter.h"
#include "git/history_hash.h"
#include "git/history_wire.h"

enum {
    LARGEST_OBJECT = 64 << 20,
    LONGEST_HEADER = 128,
    /* Packs are mapped, and do not count. */
    GIT_MEMORY = 1 << 30,
};

/* Whatever the repository's settings say, a git that cannot fork runs no hook, filter or fetch. */
static int forbid_children(struct error *error)
{
    static const char *const calls[] = {"clone", "clone3", "fork", "vfork"};
    struct filter_options options = {.base = BASE_EVERYTHING};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (filter_options_set(&options, calls[i], false, error) < 0)
            return -1;
    }
    return filter_apply(&options, error);
}

static int become_git(const struct store *store, int socket)
{
    char *const words[] = {str_copy(store->git), (char[]){"cat-file"}, (char[]){"--batch"}, NULL};
    AUTO_STRLIST struct strlist environment = {0};
    strlist_adopt(&environment, str_format("GIT_DIR=%s", store->common_dir));
    strlist_adopt(&environment, str_format("GIT_COMMON_DIR=%s", store->common_dir));
    strlist_add_split(&environment,
                      "GIT_WORK_TREE=/ GIT_CONFIG_NOSYSTEM=1 GIT_NO_REPLACE_OBJECTS=1 "
                      "GIT_NO_LAZY_FETCH=1",
                      ' ');
    struct error ignored;
    if (dup2(socket, STDIN_FILENO) < 0 || dup2(socket, STDOUT_FILENO) < 0 ||
        forbid_children(&ignored) < 0)
        return EXIT_REFUSED;
    setrlimit(RLIMIT_DATA, &(struct rlimit){GIT_MEMORY, GIT_MEMORY});
    execve(words[0], words, environment.items);
    return EXIT_CANNOT_EXECUTE;
}

void store_close(struct store *store)
{
    if (store->pid > 0) {
        kill(store->pid, SIGKILL);
        waitpid(store->pid, NULL, 0);
        close(store->socket);
    }
    store->pid = 0;
    text_free(&store->unread);
}

/* Reads until the first line is whole, and gives its length; or -1. */
static ssize_t await_line(struct store *store, uint64_t deadline)
{
    const char *end;
    while ((end = memchr(text_string(&store->unread), '\n', store->unread.length)) == NULL) {
        char block[16 << 10];
        if (store->unread.length > LONGEST_HEADER ||
            history_await(store->socket, POLLIN, deadline) < 0)
            return -1;
        const ssize_t length = read(store->socket, block, sizeof(block));
        if (length <= 0)
            return -1;
        text_add_n(&store->unread, block, (size_t)length);
    }
    return end - store->unread.data;
}

/* Gives 1 with what git says that the object is, 0 if it has none, or -1 if git must be ended. */
static int fetch(struct store *store, const struct object_id *id, uint64_t deadline,
                 struct object *object)
{
    AUTO_FREE char *name = object_id_format(id);
    AUTO_FREE char *line = str_format("%s\n", name);
    text_truncate(&store->unread, 0);
    if (send(store->socket, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return -1;
    struct object_header header;
    const ssize_t length = await_line(store, deadline);
    if (length < 0 || !object_parse_header(store->unread.data, (size_t)length, &header))
        return -1;
    if (str_equal(header.type, "missing"))
        return 0;

    /* A newline follows the header, and another the content. */
    const size_t whole = (size_t)length + 1 + header.size + 1;
    if (header.size > LARGEST_OBJECT || store->unread.length > whole ||
        history_receive_bytes(store->socket, whole - store->unread.length, &store->unread,
                              deadline) < 0)
        return -1;
    memcpy(object->type, header.type, sizeof(object->type));
    text_truncate(&object->content, 0);
    text_add_n(&object->content, store->unread.data + length + 1, header.size);
    return 1;
}

static int start(struct store *store, uint64_t patience_ms, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot run %s", store->git);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const pid_t pid = fork();
    if (pid == 0)
        _exit(become_git(store, theirs));
    if (pid < 0)
        return fail_errno(error, "cannot run %s", store->git);
    store->pid = pid;
    store->socket = fd_take(&ours);
    close(fd_take(&theirs));

    /* A git that can say that the null name is missing has opened the repository. */
    struct object none = {0};
    const int result =
        fetch(store, &(struct object_id){.size = SHA1_BYTES}, now_ms() + patience_ms, &none);
    text_free(&none.content);
    if (result >= 0)
        return 0;
    store_close(store);
    return fail(error, "cannot read the history of %s: %s does not open it", store->common_dir,
                store->git);
}

int store_read_object(struct store *store, const struct object_id *id, uint64_t patience_ms,
                      struct object *object, struct error *error)
{
    if (store->pid == 0 && start(store, patience_ms, error) < 0)
        return -1;
    const int result = fetch(store, id, now_ms() + patience_ms, object);
    if (result < 0)
        store_close(store);
    if (result <= 0)
        return 0;
    const struct object_id found =
        history_hash(id->size, object->type, object->content.data, object->content.length);
    return memcmp(&found, id, sizeof(found)) == 0;
}
