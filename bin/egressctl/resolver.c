#include "resolver.h"

#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/units.h"
#include "commands.h"
#include "gateway/wall.h"
#include "tc/admit.h"

enum {
    DEVICE_CHECK_MS = 1000,
    DISMISSAL_MS = 5000
};

struct resolver {
    int loop;
    struct journal journal;
    struct reports *reports;
    struct watcher drops;
    struct watcher door;
    uid_t owner;
    bool dismissed;
    char name[32];
};

static socklen_t abstract_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "%.100s", name);
    return sizeof(*address);
}

void resolver_dismiss(const struct tc_filter *filter)
{
    struct label name;
    struct sockaddr_un address;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (tc_filter_read_label(filter, 0, &name) && *name.text != '\0' &&
        connect(fd, (struct sockaddr *)&address, abstract_address(name.text, &address)) == 0)
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, DISMISSAL_MS);
}

/* Any user can connect to an abstract socket. The connection stays open until this process ends. */
static void on_door(struct watcher *watcher, uint32_t events)
{
    (void)events;
    struct resolver *resolver = CONTAINER_OF(watcher, struct resolver, door);
    AUTO_CLOSE int fd = accept4(watcher->fd, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
        (peer.uid == 0 || peer.uid == resolver->owner)) {
        resolver->dismissed = true;
        fd_take(&fd);
    }
}

static void on_drops(struct watcher *watcher, uint32_t events)
{
    (void)events;
    reports_drain(CONTAINER_OF(watcher, struct resolver, drops)->reports);
}

static int open_door(struct resolver *resolver)
{
    uint64_t random;
    struct sockaddr_un address;
    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        return -1;
    snprintf(resolver->name, sizeof(resolver->name), "egressctl-%016" PRIx64, random);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    resolver->door = (struct watcher){fd, on_door};
    if (bind(fd, (struct sockaddr *)&address, abstract_address(resolver->name, &address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return loop_add(resolver->loop, &resolver->door, EPOLLIN);
}

static int listen_on(struct nameserver *server, const struct link_config *link, struct error *error)
{
    const ip_address own[] = {ip_from_wide(link->own4), ip_from_wide(link->own6)};
    if (own[0] == 0 && own[1] == 0)
        return fail(error, "name rules need an address on the device, for the guest's resolver");
    for (size_t i = 0; i < 2 * COUNT_OF(own); i++) {
        const int type = i % 2 ? SOCK_STREAM : SOCK_DGRAM;
        if (own[i / 2] == 0)
            continue;
        /* Transparent, because an IPv6 address is not usable until its link is up. */
        int fd = socket_listen((struct endpoint){own[i / 2], DNS_PORT}, type,
                               LISTEN_SHARED | LISTEN_TRANSPARENT);
        if (fd < 0 || nameserver_serve(server, fd, type) < 0)
            return fail_errno(error, "cannot answer DNS on %s", ip_format(own[i / 2]).text);
    }
    return 0;
}

struct resolver *resolver_create(const struct tc_filter *filter, const struct net_rules *rules,
                                 const struct link_config *link, uint64_t window_ms,
                                 struct error *error)
{
    /* There is one, for the rest of the process's life. */
    static struct resolver resolver;
    resolver.loop = epoll_create1(EPOLL_CLOEXEC);
    resolver.owner = geteuid();
    resolver.drops = (struct watcher){filter->reports, on_drops};
    if (loop_add(resolver.loop, &resolver.drops, EPOLLIN) < 0 || open_door(&resolver) < 0) {
        error_set_errno(error, "cannot start the resolver");
        return NULL;
    }
    resolver.reports = reports_open(filter->reports, "packet", &resolver.journal, error);
    const struct admitter_config config = {resolver.loop, rules, filter, &resolver.journal,
                                           window_ms};
    struct nameserver *server = resolver.reports ? admitter_create(&config, error) : NULL;
    return server != NULL && listen_on(server, link, error) == 0 ? &resolver : NULL;
}

const char *resolver_name(const struct resolver *resolver)
{
    return resolver->name;
}

int resolver_serve(struct resolver *resolver, int device, struct best_effort *effort,
                   struct error *error)
{
    if (gateway_confine(effort, "bpf", error) < 0)
        return -1;
    for (uint64_t checked = 0; !resolver->dismissed;) {
        if (loop_turn(resolver->loop, DEVICE_CHECK_MS) < 0)
            return fail_errno(error, "the resolver cannot wait");
        if (now_ms() - checked < DEVICE_CHECK_MS)
            continue;
        checked = now_ms();
        journal_flush(&resolver->journal);
        resolver->dismissed |=
            if_indextoname((unsigned)device, (char[IF_NAMESIZE]){0}) == NULL && errno == ENXIO;
    }
    journal_flush(&resolver->journal);
    return 0;
}
