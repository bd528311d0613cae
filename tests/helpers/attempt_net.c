#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "attempt.h"

struct kind {
    const char *name;
    int domain;
    int type;
    int protocol;
};

static const struct kind kinds[] = {
    {"tcp", AF_INET, SOCK_STREAM},        {"udp", AF_INET, SOCK_DGRAM},
    {"mptcp", AF_INET, SOCK_STREAM, 262}, {"sctp", AF_INET, SOCK_STREAM, IPPROTO_SCTP},
    {"fastopen", AF_INET, SOCK_STREAM},   {"unix", AF_UNIX, SOCK_STREAM},
    {"abstract", AF_UNIX, SOCK_STREAM},   {"pair", AF_UNIX, SOCK_DGRAM},
};

struct endpoint {
    int fd;
    bool datagram;
    union {
        struct sockaddr any;
        struct sockaddr_in ip;
        struct sockaddr_un local;
    } address;
    socklen_t size;
};

static int open_endpoint(char **args, bool sends, struct endpoint *end)
{
    const struct kind *kind = NULL;
    for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
        if (strcmp(kinds[i].name, args[0]) == 0)
            kind = &kinds[i];
    }
    errno = EINVAL;
    if (kind == NULL)
        return -1;
    *end = (struct endpoint){.datagram = kind->type == SOCK_DGRAM, .size = sizeof(end->address.ip)};
    end->address.any.sa_family = (sa_family_t)kind->domain;
    if (kind->domain == AF_INET) {
        end->address.ip.sin_port = htons((uint16_t)number(args[1]));
        end->address.ip.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    } else {
        snprintf(end->address.local.sun_path + (strcmp(kind->name, "abstract") == 0), 100, "%s",
                 args[1]);
        end->size = sizeof(end->address.local);
    }
    int pair[2];
    if (sends && strcmp(kind->name, "pair") == 0)
        return end->fd = socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0 ? -1 : pair[0];
    return end->fd = socket(kind->domain, kind->type, kind->protocol);
}

long do_send(char **args)
{
    struct endpoint end;
    if (open_endpoint(args, true, &end) < 0)
        return -1;
    if (end.datagram || strcmp(args[0], "fastopen") == 0)
        return sendto(end.fd, "hello\n", 6, end.datagram ? 0 : MSG_FASTOPEN, &end.address.any,
                      end.size);
    return connect(end.fd, &end.address.any, end.size) < 0 ? -1 : write(end.fd, "hello\n", 6);
}

static int start_listening(char **args, struct endpoint *end)
{
    if (open_endpoint(args, false, end) < 0 ||
        (args[1] != NULL && bind(end->fd, &end->address.any, end->size) < 0))
        return -1;
    return end->datagram ? 0 : listen(end->fd, 8);
}

long do_listen(char **args)
{
    struct endpoint end;
    return start_listening(args, &end);
}

long do_serve(char **args)
{
    struct endpoint end;
    if (start_listening(args, &end) < 0 || getsockname(end.fd, &end.address.any, &end.size) < 0)
        return -1;
    FILE *ready = fopen(args[2], "w");
    if (ready == NULL)
        return -1;
    if (end.address.any.sa_family == AF_INET)
        fprintf(ready, "%d\n", ntohs(end.address.ip.sin_port));
    else
        fprintf(ready, "%s\n", args[1]);
    fclose(ready);
    alarm(600);
    for (;;) {
        char bytes[64];
        int fd = end.datagram ? dup(end.fd) : accept(end.fd, NULL, NULL);
        ssize_t length = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));
        if (length < 0 || write(STDOUT_FILENO, bytes, (size_t)length) < 0)
            return -1;
        close(fd);
    }
}
