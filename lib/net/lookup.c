#include "net/lookup.h"

#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "net/sockets.h"

enum {
    FEWEST_THREADS = 64,
    MOST_THREADS = 1024,
    /* Each has a socket or two, and most descriptors are for connections. */
    FILES_PER_THREAD = 8,
    MOST_KEPT = 1024,
    STACK_SIZE = 512 * 1024,
    KEEP_MS = 1000
};

struct lookup {
    /* First, so that a name serves as the key of the tree. */
    char name[HOST_NAME_SIZE];
    enum {
        QUEUED,
        RUNNING,
        FINISHED,
    } state;
    struct lookups *owner;
    /* The thread's alone while it runs. */
    struct lookup_result result;
    uint64_t expiry;
    LIST_HEAD(, lookup_waiter) waiters;
    TAILQ_ENTRY(lookup) link;
};

struct lookups {
    /* A pipe, to which each thread writes its lookup when that is done. */
    struct watcher watcher;
    int pipe_in;
    void *by_name;
    TAILQ_HEAD(, lookup) queued, finished;
    size_t running;
    size_t most_running;
    size_t kept;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const struct addrinfo *next_in(const struct addrinfo *entry, int family)
{
    while (entry != NULL && entry->ai_family != family)
        entry = entry->ai_next;
    return entry;
}

static void *resolve(void *argument)
{
    struct lookup *lookup = argument;
    struct addresses *addresses = &lookup->result.addresses;
    struct addrinfo *list = NULL;
    lookup->result.failure =
        getaddrinfo(lookup->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (lookup->result.failure == 0) {
        const struct addrinfo *next[] = {
            list, next_in(list, list->ai_family == AF_INET ? AF_INET6 : AF_INET)};
        for (size_t turn = 0; (next[0] || next[1]) && addresses->count < LOOKUP_ADDRESSES;
             turn ^= 1) {
            if (next[turn] == NULL)
                continue;
            addresses->items[addresses->count++] =
                endpoint_from_socket(next[turn]->ai_addr).address;
            next[turn] = next_in(next[turn]->ai_next, next[turn]->ai_family);
        }
        freeaddrinfo(list);
    }
    write_all(lookup->owner->pipe_in, &argument, sizeof(argument));
    return NULL;
}

static bool start_thread(struct lookup *lookup)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    const bool started = pthread_create(&thread, &attributes, resolve, lookup) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void start_queued(struct lookups *lookups)
{
    for (struct lookup *next; lookups->running < lookups->most_running &&
                              (next = TAILQ_FIRST(&lookups->queued)) != NULL;) {
        /* Under a limit on processes, wait for a thread to end, or with none do without. */
        if (!start_thread(next)) {
            if (lookups->running > 0)
                return;
            resolve(next);
        }
        TAILQ_REMOVE(&lookups->queued, next, link);
        next->state = RUNNING;
        lookups->running++;
    }
}

static void forget(struct lookup *lookup)
{
    tdelete(lookup, &lookup->owner->by_name, compare_names);
    free(lookup);
}

static void forget_stale(struct lookups *lookups)
{
    const uint64_t now = now_ms();
    for (struct lookup *old = TAILQ_FIRST(&lookups->finished), *next;
         old != NULL && (old->expiry <= now || lookups->kept > MOST_KEPT); old = next) {
        next = TAILQ_NEXT(old, link);
        TAILQ_REMOVE(&lookups->finished, old, link);
        lookups->kept--;
        forget(old);
    }
}

static void collect(struct watcher *watcher, uint32_t events)
{
    (void)events;
    struct lookups *lookups = CONTAINER_OF(watcher, struct lookups, watcher);
    void *pointer;
    if (read(watcher->fd, &pointer, sizeof(pointer)) != sizeof(pointer))
        return;
    struct lookup *lookup = pointer;
    lookups->running--;
    while (!LIST_EMPTY(&lookup->waiters)) {
        struct lookup_waiter *waiter = LIST_FIRST(&lookup->waiters);
        lookup_cancel(waiter);
        waiter->done(waiter, &lookup->result);
    }
    lookup->state = FINISHED;
    lookup->expiry = now_ms() + KEEP_MS;
    TAILQ_INSERT_TAIL(&lookups->finished, lookup, link);
    lookups->kept++;
    start_queued(lookups);
}

size_t lookups_at_once(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return MAX(FEWEST_THREADS, MIN(MOST_THREADS, files.rlim_cur / FILES_PER_THREAD));
}

struct lookups *lookups_create(int loop, struct error *error)
{
    struct lookups *lookups = mem_alloc(sizeof(*lookups));
    lookups->most_running = lookups_at_once();
    TAILQ_INIT(&lookups->queued);
    TAILQ_INIT(&lookups->finished);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0) {
        lookups->watcher = (struct watcher){ends[0], collect};
        lookups->pipe_in = ends[1];
        if (loop_add(loop, &lookups->watcher, EPOLLIN) == 0)
            return lookups;
    }
    error_set_errno(error, "cannot prepare to look names up");
    free(lookups);
    return NULL;
}

void lookup_start(struct lookups *lookups, const char *name, struct lookup_waiter *waiter)
{
    forget_stale(lookups);
    struct lookup *const *known = tfind(name, &lookups->by_name, compare_names);
    struct lookup *lookup = known ? *known : mem_alloc(sizeof(*lookup));
    if (known == NULL) {
        snprintf(lookup->name, sizeof(lookup->name), "%s", name);
        lookup->owner = lookups;
        if (tsearch(lookup, &lookups->by_name, compare_names) == NULL)
            out_of_memory();
        TAILQ_INSERT_TAIL(&lookups->queued, lookup, link);
    }
    if (lookup->state == FINISHED) {
        waiter->done(waiter, &lookup->result);
        return;
    }
    waiter->lookup = lookup;
    LIST_INSERT_HEAD(&lookup->waiters, waiter, link);
    start_queued(lookups);
}

void lookup_cancel(struct lookup_waiter *waiter)
{
    struct lookup *lookup = waiter->lookup;
    if (lookup == NULL)
        return;
    LIST_REMOVE(waiter, link);
    waiter->lookup = NULL;
    if (lookup->state == QUEUED && LIST_EMPTY(&lookup->waiters)) {
        TAILQ_REMOVE(&lookup->owner->queued, lookup, link);
        forget(lookup);
    }
}
