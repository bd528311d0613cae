#include "trace/request.h"

#include <fcntl.h>
#include <limits.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/loader.h"
#include "base/path.h"
#include "trace/tracer.h"

enum form {
    /* The action as it stands. */
    PLAIN,
    /* Argument `detail` has open's flags, points to them, or has access's mode. */
    OPEN,
    OPEN_HOW,
    CREAT,
    ACCESS,
    ENTER,
    /* A second path follows, in the same form as the first, and is created. */
    MOVE,
    /* The path is in a socket address, whose length follows. */
    ADDRESS,
};

/* Arguments count from 1 here, so that 0 is none. */
static const struct shape {
    const char *call;
    enum action action;
    /* The descriptor that the path starts from, or that stands for it. */
    unsigned at;
    unsigned path;
    bool follows;
    /* AT_ flags. */
    unsigned flags;
    enum form form;
    unsigned detail;
} shapes[] = {
    {"open", ACTION_READ, 0, 1, true, 0, OPEN, 2},
    {"openat", ACTION_READ, 1, 2, true, 0, OPEN, 3},
    {"openat2", ACTION_READ, 1, 2, true, 0, OPEN_HOW, 3},
    {"creat", ACTION_WRITE, 0, 1, true, 0, CREAT},
    {"truncate", ACTION_WRITE, 0, 1, true},
    {"access", ACTION_LOOK, 0, 1, true, 0, ACCESS, 2},
    {"faccessat", ACTION_LOOK, 1, 2, true, 0, ACCESS, 3},
    {"faccessat2", ACTION_LOOK, 1, 2, true, 4, ACCESS, 3},
    {"stat", ACTION_LOOK, 0, 1, true},
    {"lstat", ACTION_LOOK, 0, 1, false},
    {"newfstatat", ACTION_LOOK, 1, 2, true, 4},
    {"statx", ACTION_LOOK, 1, 2, true, 3},
    {"statfs", ACTION_LOOK, 0, 1, true},
    {"readlink", ACTION_LOOK, 0, 1, false},
    {"readlinkat", ACTION_LOOK, 1, 2, false},
    {"getxattr", ACTION_LOOK, 0, 1, true},
    {"listxattr", ACTION_LOOK, 0, 1, true},
    {"inotify_add_watch", ACTION_LOOK, 0, 2, true},
    {"chdir", ACTION_LOOK, 0, 1, true, 0, ENTER},
    {"execve", ACTION_EXECUTE, 0, 1, true},
    {"execveat", ACTION_EXECUTE, 1, 2, true, 5},
    {"mmap", ACTION_LOAD, 5},
    {"mkdir", ACTION_CREATE, 0, 1},
    {"mkdirat", ACTION_CREATE, 1, 2},
    {"mknod", ACTION_CREATE, 0, 1},
    {"mknodat", ACTION_CREATE, 1, 2},
    {"symlink", ACTION_CREATE, 0, 2},
    {"symlinkat", ACTION_CREATE, 2, 3},
    {"unlink", ACTION_REMOVE, 0, 1},
    {"unlinkat", ACTION_REMOVE, 1, 2},
    {"rmdir", ACTION_REMOVE, 0, 1},
    {"rename", ACTION_REMOVE, 0, 1, false, 0, MOVE},
    {"renameat", ACTION_REMOVE, 1, 2, false, 0, MOVE},
    {"renameat2", ACTION_REMOVE, 1, 2, false, 0, MOVE},
    {"link", ACTION_READ, 0, 1, false, 0, MOVE},
    {"linkat", ACTION_READ, 1, 2, false, 0, MOVE},
    {"chmod", ACTION_CHANGE, 0, 1, true},
    {"fchmod", ACTION_CHANGE, 1},
    {"fchmodat", ACTION_CHANGE, 1, 2, true},
    {"fchmodat2", ACTION_CHANGE, 1, 2, true, 4},
    {"chown", ACTION_CHANGE, 0, 1, true},
    {"lchown", ACTION_CHANGE, 0, 1, false},
    {"fchown", ACTION_CHANGE, 1},
    {"fchownat", ACTION_CHANGE, 1, 2, true, 5},
    {"utime", ACTION_CHANGE, 0, 1, true},
    {"utimes", ACTION_CHANGE, 0, 1, true},
    {"futimesat", ACTION_CHANGE, 1, 2, true},
    {"utimensat", ACTION_CHANGE, 1, 2, true, 4},
    {"setxattr", ACTION_CHANGE, 0, 1, true},
    {"lsetxattr", ACTION_CHANGE, 0, 1, false},
    {"fsetxattr", ACTION_CHANGE, 1},
    {"removexattr", ACTION_CHANGE, 0, 1, true},
    {"lremovexattr", ACTION_CHANGE, 0, 1, false},
    {"fremovexattr", ACTION_CHANGE, 1},
    {"connect", ACTION_CONNECT, 0, 2, true, 0, ADDRESS},
    {"bind", ACTION_CREATE, 0, 2, false, 0, ADDRESS},
};

enum {
    MOST_INTERPRETERS = 5
};

static const struct shape *by_number[CALL_LIMIT];

void request_watch(struct traced_reply *reply)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const int number = call_number(seccomp_arch_native(), shapes[i].call);
        if (number >= 0) {
            by_number[number] = &shapes[i];
            reply->watched[number] = true;
        }
    }
}

struct reading {
    pid_t thread;
    const struct seccomp_data *call;
    struct request *request;
    /* The thread's root directory, once it is needed. */
    int root;
};

static uint64_t argument(const struct reading *reading, unsigned place)
{
    return place ? reading->call->args[place - 1] : 0;
}

/* `name` from a descriptor of the thread's, as an absolute path in its view; or NULL. */
static char *from_descriptor(pid_t thread, int at, const char *name)
{
    if (*name == '/')
        return str_copy(name);
    AUTO_FREE char *link = at == AT_FDCWD ? str_format("/proc/%d/cwd", thread)
                                          : str_format("/proc/%d/fd/%d", thread, at);
    char base[PATH_MAX] = "";
    return readlink(link, base, sizeof(base) - 1) > 0 && *base == '/' ? path_join(base, name)
                                                                      : NULL;
}

/* The use stays where it is until the next one is added. */
static struct use *add_use(struct reading *reading, int at, const char *name, bool follow,
                           enum action action)
{
    AUTO_FREE char *path = from_descriptor(reading->thread, at, name);
    if (path == NULL)
        return NULL;
    if (reading->root < 0) {
        AUTO_FREE char *root = str_format("/proc/%d/root", reading->thread);
        reading->root = open(root, O_PATH | O_CLOEXEC);
    }
    struct use use = {.name = str_copy(name), .action = action};
    place_find(&use.place, reading->root, path, follow);
    vec_push(&reading->request->uses, use);
    return &reading->request->uses.items[reading->request->uses.count - 1];
}

static struct use *add_argument(struct reading *reading, unsigned at, unsigned path, bool follow,
                                enum action action)
{
    char name[PATH_MAX];
    *name = '\0';
    const uint64_t address = argument(reading, path);
    if (address != 0 &&
        !memchr(name, '\0', tracee_read(reading->thread, address, name, sizeof(name))))
        return NULL;
    /* Without a name it is about the descriptor, which anyone may look at. */
    if (*name == '\0' && (at == 0 || action == ACTION_LOOK || action == ACTION_READ))
        return NULL;
    return add_use(reading, at ? (int)argument(reading, at) : AT_FDCWD, name, follow, action);
}

static void read_open(struct reading *reading, const struct shape *shape, uint64_t flags)
{
    const bool exclusive = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    struct use *use = add_argument(reading, shape->at, shape->path,
                                   !(flags & O_NOFOLLOW) && !exclusive, ACTION_READ);
    if (use == NULL)
        return;
    if ((flags & O_PATH) != 0)
        use->action = ACTION_LOOK;
    else if (exclusive || ((flags & O_CREAT) != 0 && !place_exists(&use->place)))
        use->action = ACTION_CREATE;
    else if ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0)
        use->action = ACTION_WRITE;
}

static void read_address(struct reading *reading, const struct shape *shape)
{
    union {
        struct sockaddr_un local;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        char terminated[sizeof(struct sockaddr_un) + 1];
    } address = {.terminated = {0}};
    tracee_read(reading->thread, argument(reading, shape->path), &address,
                MIN((uint32_t)argument(reading, shape->path + 1), sizeof(address.local)));
    const sa_family_t family = address.local.sun_family;
    if (family == AF_UNIX && *address.local.sun_path != '\0') {
        add_use(reading, AT_FDCWD, address.terminated + offsetof(struct sockaddr_un, sun_path),
                shape->follows, shape->action);
    } else if (shape->action == ACTION_CONNECT && (family == AF_INET || family == AF_INET6)) {
        reading->request->port = ntohs(address.v4.sin_port);
        reading->request->address = family == AF_INET ? ip_from_bytes(&address.v4.sin_addr, 4)
                                                      : ip_from_bytes(&address.v6.sin6_addr, 16);
    }
}

static void add_interpreters(struct reading *reading, const struct use *use)
{
    for (int depth = 0; depth < MOST_INTERPRETERS; depth++) {
        if (use == NULL || !use->place.inside || !S_ISREG(use->place.status.st_mode))
            return;
        AUTO_FREE char *file = str_format("/proc/%d/root%s", reading->thread, use->place.path);
        AUTO_FREE char *next = loader_next(file);
        use = next && *next ? add_use(reading, AT_FDCWD, next, true, ACTION_EXECUTE) : NULL;
    }
}

static void read_plain(struct reading *reading, const struct shape *shape)
{
    const bool follow = shape->follows && !(argument(reading, shape->flags) & AT_SYMLINK_NOFOLLOW);
    struct use *use = add_argument(reading, shape->at, shape->path, follow, shape->action);
    if (use == NULL)
        return;
    const uint64_t mode = shape->form == ACCESS ? argument(reading, shape->detail) : 0;
    use->entering = shape->form == ENTER;
    use->asking = (mode & W_OK) != 0;
    if (use->asking)
        use->action = ACTION_WRITE;
    else if ((mode & X_OK) != 0 && S_ISREG(use->place.status.st_mode))
        use->action = ACTION_LOAD;
    if (shape->action == ACTION_EXECUTE)
        add_interpreters(reading, use);
    if (shape->form == MOVE)
        reading->request->moves = add_argument(reading, shape->at ? shape->at + 2 : 0,
                                               2 * shape->path, false, ACTION_CREATE) != NULL;
}

struct request *request_read(pid_t thread, const struct seccomp_data *call)
{
    const struct shape *shape = call->nr >= 0 && call->nr < CALL_LIMIT ? by_number[call->nr] : NULL;
    if (shape == NULL)
        return NULL;
    struct reading reading = {
        .thread = thread, .call = call, .request = mem_alloc(sizeof(struct request)), .root = -1};
    uint64_t flags = O_WRONLY | O_CREAT;
    if (shape->form == OPEN)
        flags = argument(&reading, shape->detail);
    if (shape->form == OPEN_HOW)
        tracee_read(thread, argument(&reading, shape->detail), &flags, sizeof(flags));

    if (shape->form == OPEN || shape->form == OPEN_HOW || shape->form == CREAT)
        read_open(&reading, shape, flags);
    else if (shape->form == ADDRESS)
        read_address(&reading, shape);
    else
        read_plain(&reading, shape);
    cleanup_close(&reading.root);
    reading.request->sets_owner = strstr(shape->call, "chown") != NULL;
    if (reading.request->uses.count > 0 || reading.request->port != 0)
        return reading.request;
    request_free(reading.request);
    return NULL;
}

void request_free(struct request *request)
{
    vec_each (use, &request->uses) {
        place_free(&use->place);
        free(use->name);
    }
    free(request->uses.items);
    free(request);
}
