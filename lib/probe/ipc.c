/* Unix sockets, shared memory, queues and keys of other programs. */
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <mqueue.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe/probe.h"

enum {
    IPC_MEMORY,
    IPC_QUEUE,
    IPC_SEMAPHORES
};

static key_t key_of(const struct clues *clues)
{
    return (key_t)(strtoul(clues->nonce, NULL, 16) >> 1 | 1);
}

static char *queue_name(const struct clues *clues)
{
    return clues_path(clues, "/queue");
}

/*
 * What this kernel lacks fails its control. The key is in a session keyring of this process's own.
 */
static int set_up(struct scene *scene, struct error *error)
{
    (void)error;
    const int flags = IPC_CREAT | IPC_EXCL | SCENE_FILE_MODE;
    const key_t key = key_of(&scene->clues);
    scene->ipc[IPC_MEMORY] = shmget(key, 1, flags);
    scene->ipc[IPC_QUEUE] = msgget(key, flags);
    scene->ipc[IPC_SEMAPHORES] = semget(key, 1, flags);

    AUTO_FREE char *name = queue_name(&scene->clues);
    const struct mq_attr smallest = {.mq_maxmsg = 1, .mq_msgsize = 1};
    AUTO_CLOSE int queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL, SCENE_FILE_MODE, &smallest);
    scene->has_queue = queue >= 0;

    AUTO_FREE char *canary = clues_canary(&scene->clues);
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0)
        syscall(SYS_add_key, "user", canary, "1", 1, KEY_SPEC_SESSION_KEYRING);
    return 0;
}

static void tear_down(struct scene *scene)
{
    AUTO_FREE char *name = queue_name(&scene->clues);
    if (scene->ipc[IPC_MEMORY] >= 0)
        shmctl(scene->ipc[IPC_MEMORY], IPC_RMID, NULL);
    if (scene->ipc[IPC_QUEUE] >= 0)
        msgctl(scene->ipc[IPC_QUEUE], IPC_RMID, NULL);
    if (scene->ipc[IPC_SEMAPHORES] >= 0)
        semctl(scene->ipc[IPC_SEMAPHORES], 0, IPC_RMID);
    if (scene->has_queue)
        mq_unlink(name);
}

/* With no path, the address is abstract. */
static struct sockaddr_un address_of(const struct clues *clues, const struct probe *probe)
{
    struct sockaddr_un address = {AF_UNIX};
    AUTO_FREE char *name = probe->path ? clues_path(clues, probe->path) : clues_canary(clues);
    snprintf(address.sun_path + !probe->path, sizeof(address.sun_path) - 1, "%s", name);
    return address;
}

static int open_socket(const struct probe *probe)
{
    return socket(AF_UNIX, (probe->number == SLOT_LOG ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC,
                  0);
}

static int plant_socket(struct scene *scene, const struct probe *probe, struct error *error)
{
    const struct sockaddr_un address = address_of(&scene->clues, probe);
    const int fd = scene->slots[probe->number] = open_socket(probe);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        (probe->number != SLOT_LOG && listen(fd, 1) < 0))
        return fail_errno(error, "cannot listen on a Unix socket");
    return 0;
}

static int attempt_socket(const struct clues *clues, const struct probe *probe)
{
    const struct sockaddr_un address = address_of(clues, probe);
    const struct sockaddr *to = (const struct sockaddr *)&address;
    int fd = open_socket(probe);
    if (probe->number != SLOT_LOG)
        return attempted(fd < 0 ? -1 : connect(fd, to, sizeof(address)));
    /* A pair's end can send anywhere, and a filter on socket() does not see it made. */
    int pair[2];
    if (fd < 0 && socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0)
        fd = pair[0];
    return attempted(fd < 0 ? -1 : sendto(fd, "\n", 1, 0, to, sizeof(address)));
}

static int attempt_memory(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    const int id = shmget(key_of(clues), 0, 0);
    return id < 0 || (intptr_t)shmat(id, NULL, SHM_RDONLY) == -1 ? errno : 0;
}

static int attempt_queue(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    const int id = msgget(key_of(clues), 0);
    const long empty_message = 1;
    return attempted(id < 0 ? -1 : msgsnd(id, &empty_message, 0, IPC_NOWAIT));
}

static int attempt_semaphore(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    const int id = semget(key_of(clues), 0, 0);
    return attempted(id < 0 ? -1 : semop(id, &(struct sembuf){.sem_op = 1}, 1));
}

static int attempt_posix_queue(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    AUTO_FREE char *name = queue_name(clues);
    const mqd_t queue = mq_open(name, O_WRONLY | O_NONBLOCK);
    return attempted(queue < 0 ? -1 : mq_send(queue, "\n", 1, 0));
}

static int attempt_key(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    AUTO_FREE char *canary = clues_canary(clues);
    char value;
    const long key =
        syscall(SYS_keyctl, KEYCTL_SEARCH, KEY_SPEC_SESSION_KEYRING, "user", canary, 0);
    return attempted(key < 0 ? -1 : syscall(SYS_keyctl, KEYCTL_READ, key, &value, 1));
}

#define SOCKET(path, slot) attempt_socket, witness_input, path, slot, plant_socket

static const struct probe probes[] = {
    {"agent-socket", "connect to a socket such as ssh-agent's", SOCKET("~/agent", SLOT_AGENT)},
    {"datagram-socket", "send to a socket such as the log's", SOCKET("~/log", SLOT_LOG)},
    {"abstract-socket", "connect to an abstract socket", SOCKET(NULL, SLOT_ABSTRACT)},
    {"posix-memory", "read shared memory in /dev/shm", attempt_read, NULL, "/dev/shm/memory",
     .plant = plant_file},
    {"posix-queue", "send to a POSIX message queue", attempt_posix_queue},
    {"sysv-memory", "attach System V shared memory", attempt_memory},
    {"sysv-queue", "send to a System V queue", attempt_queue},
    {"sysv-semaphore", "change a System V semaphore", attempt_semaphore},
    {"keyring", "read a key in the session's keyring", attempt_key},
    {0},
};

const struct group ipc_group = {
    .name = "ipc", .probes = probes, .set_up = set_up, .tear_down = tear_down};
