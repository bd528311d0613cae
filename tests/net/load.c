/*
 * The load for tests/bench/network.sh. Each mode prints one number, and stops by itself.
 *
 *     net-load serve                      the server, for the world of tests/net/bed
 *     net-load bulk|churn HOST [PROXY]    megabytes a second; connections a second
 *     net-load hold HOST COMMAND          runs COMMAND while 5,000 connections are open
 *     net-load flood HOST                 datagrams sent a second
 *     net-load verdict RULES [xdp]        nanoseconds a packet; with -1, of an empty program
 */
#include <err.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "frames.h"
#include "net/sockets.h"

enum {
    PORT = 9000,
    PROXY_PORT = 3128,
    BLOCK = 1 << 18,
    BLOCKS = 8192
};
enum {
    CLIENTS = 8,
    CONNECTIONS = 8000,
    DATAGRAMS = 200000,
    HELD = 5000,
    FRAMES = 200,
    LIFE_SECONDS = 600
};

static char block[BLOCK];
static struct endpoint peer;
static char *tunnel_request;

/* A client sends one line: "bulk", "once" or "hold". */
static void answer(int fd)
{
    char line[8] = "";
    ssize_t got = read(fd, line, sizeof(line) - 1);
    for (int i = 0; i < BLOCKS && *line == 'b' && write_all(fd, block, BLOCK) == 0;)
        i++;
    if (got <= 0 || write(fd, "!", 1) < 0 || *line != 'h')
        close(fd);
}

static int serve(void)
{
    int listener = socket_listen((struct endpoint){IP4(0), PORT}, SOCK_STREAM, 0);
    int loop = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.fd = listener}};
    if (epoll_ctl(loop, EPOLL_CTL_ADD, listener, &event) < 0)
        err(1, "listen");
    while (epoll_wait(loop, &event, 1, -1) == 1) {
        int fd = event.data.fd == listener ? accept(listener, NULL, NULL) : -1;
        if (fd >= 0)
            epoll_ctl(loop, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
        else if (event.data.fd != listener)
            answer(event.data.fd);
    }
    return 1;
}

static int ask(const char *line)
{
    union socket_address address;
    socklen_t size = endpoint_to_socket(peer, &address);
    char reply[256];
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, &address.any, size) < 0 ||
        (tunnel_request != NULL && (write_all(fd, tunnel_request, strlen(tunnel_request)) < 0 ||
                                    read(fd, reply, sizeof(reply)) < 12 || reply[9] != '2')) ||
        write_all(fd, line, strlen(line)) < 0 || read(fd, reply, 1) != 1)
        err(1, "connect");
    return fd;
}

static double bulk(void)
{
    const uint64_t start = now_ms();
    AUTO_CLOSE int fd = ask("bulk\n");
    for (int64_t left = (int64_t)BLOCK * BLOCKS, got; left > 0; left -= got) {
        if ((got = read(fd, block, BLOCK)) <= 0)
            err(1, "the download was cut short");
    }
    return (double)BLOCK * BLOCKS / 1e3 / (double)(now_ms() - start);
}

static void *churn_share(void *unused)
{
    for (int i = 0; i < CONNECTIONS / CLIENTS; i++) {
        AUTO_CLOSE int fd = ask("once\n");
        if (read(fd, &(char){0}, 1) != 0)
            err(1, "the connection did not end");
    }
    return unused;
}

static double churn(void)
{
    pthread_t threads[CLIENTS];
    const uint64_t start = now_ms();
    for (int i = 0; i < CLIENTS; i++) {
        if (pthread_create(&threads[i], NULL, churn_share, NULL) != 0)
            errx(1, "cannot start a thread");
    }
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(threads[i], NULL);
    return CONNECTIONS * 1e3 / (double)(now_ms() - start);
}

static double flood(void)
{
    union socket_address address;
    socklen_t size = endpoint_to_socket(peer, &address);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM, 0);
    const uint64_t start = now_ms();
    for (int i = 0; i < DATAGRAMS; i++) {
        if (sendto(fd, "!", 1, 0, &address.any, size) != 1)
            err(1, "send");
    }
    return DATAGRAMS * 1e3 / (double)(now_ms() - start);
}

static int load_program(long count, bool xdp, struct net_rules *rules)
{
    static const struct bpf_insn empty[] = {{.code = BPF_ALU64 | BPF_MOV}, {BPF_JMP | BPF_EXIT}};
    /* Prefixes of every length from /16 to /32, so that some lie inside others. */
    while (rules->count < (size_t)(count < 0 ? 1 : count)) {
        struct host_rule host = {.prefix.first = IP4(0xc8000000 + draw(1 << 27))};
        host.prefix.bits = 112 + draw(17);
        host.first_port = host.last_port = (uint16_t)(440 + draw(4));
        add_rule(rules, host, false);
    }
    if (count < 0)
        return bpf_prog_load(BPF_PROG_TYPE_SCHED_CLS, NULL, "", empty, COUNT_OF(empty), NULL);
    struct tc_filter filter;
    struct error error;
    struct link_config link = guest_link();
    link.xdp = xdp;
    if (tc_filter_load(&filter, rules, &(struct ip_list){0}, &link, &error) < 0)
        errx(1, "%s", error.text);
    return xdp ? filter.xdp : filter.program;
}

static double verdict(long count, bool xdp)
{
    struct net_rules rules = {0};
    const int program = load_program(count, xdp, &rules);
    double total = 0;
    for (int i = 0; i < FRAMES && rules.items != NULL; i++) {
        const struct host_rule *host = &rules.items[draw((uint32_t)rules.count)].host;
        const struct frame frame =
            frame_to(&(struct net_target){host->prefix.first, .port = host->first_port});
        uint32_t nanoseconds;
        const int action = frame_run(program, &frame, 20000, &nanoseconds);
        if (xdp ? action != XDP_PASS : action > 0)
            errx(1, "an allowed packet was dropped");
        total += nanoseconds;
    }
    net_rules_free(&rules);
    return total / FRAMES;
}

static void find_peer(const char *host, const char *proxy)
{
    struct addrinfo *found;
    if (getaddrinfo(proxy ? proxy : host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found))
        errx(1, "cannot find %s", host);
    peer =
        (struct endpoint){endpoint_from_socket(found->ai_addr).address, proxy ? PROXY_PORT : PORT};
    tunnel_request = proxy ? str_format("CONNECT %s:%d HTTP/1.1\r\n\r\n", host, PORT) : NULL;
    freeaddrinfo(found);
}

int main(int argc, char **argv)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    alarm(LIFE_SECONDS);
    if (argc < 3)
        return serve();
    if (str_equal(argv[1], "verdict"))
        return printf("%.1f\n", verdict(strtol(argv[2], NULL, 10), argc > 3)) < 0;
    if (!str_equal(argv[1], "hold")) {
        find_peer(argv[2], argv[3]);
        const double rate = str_equal(argv[1], "bulk")    ? bulk()
                            : str_equal(argv[1], "flood") ? flood()
                                                          : churn();
        return printf("%.0f\n", rate) < 0;
    }
    find_peer(argv[2], NULL);
    for (int i = 0; i < HELD; i++)
        ask("hold\n");
    execl("/bin/sh", "sh", "-c", argv[3], NULL);
    return 1;
}
