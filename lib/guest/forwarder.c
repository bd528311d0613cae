#include "guest/forwarder.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "net/synthetic.h"

int forwarder_listen(void)
{
    const struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(FORWARDER_PORT)};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd < 0 || bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0 ||
                   listen(fd, SOMAXCONN) < 0
               ? -1
               : fd_take(&fd);
}

static int dial(const struct sockaddr *address, socklen_t size)
{
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || connect(fd, address, size) < 0 ? -1 : fd_take(&fd);
}

static int dial_loopback(in_port_t port)
{
    const struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = port, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    const int fd = dial((const struct sockaddr *)&four, sizeof(four));
    return fd >= 0 ? fd : dial((const struct sockaddr *)&six, sizeof(six));
}

/* An end of input is passed on as that, and a failure as a reset. */
static void pour(int from, int to)
{
    static char bytes[64 * 1024];
    ssize_t count;
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    do
        count = read(from, bytes, sizeof(bytes));
    while (count > 0 && write_all(to, bytes, (size_t)count) == 0);
    if (count == 0)
        shutdown(to, SHUT_WR);
    else if (count < 0)
        (void)!connect(to, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
}

static void forward(int client)
{
    in_port_t port;
    if (recv(client, &port, sizeof(port), MSG_WAITALL) != sizeof(port))
        return;
    const int server = dial_loopback(port);
    if (server < 0 || write_all(client, "", 1) < 0)
        return;
    const pid_t twin = fork();
    if (twin == 0)
        pour(client, server);
    else if (twin > 0)
        pour(server, client);
}

static void watch_listener(void *context, struct watch *watch)
{
    watch_add(watch, *(int *)context, POLLIN);
}

static int accept_client(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    const int listener = *(int *)context;
    AUTO_CLOSE int client =
        watch_ready(watch, listener, POLLIN) ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (client >= 0 && fork() == 0) {
        /* It must not hold the pipes of a job open. */
        if (dup2(client, STDIN_FILENO) >= 0 && close_range(STDOUT_FILENO, ~0U, 0) == 0)
            forward(STDIN_FILENO);
        _exit(0);
    }
    return 0;
}

struct part forwarder_part(int *listener)
{
    return (struct part){listener, watch_listener, accept_client};
}
