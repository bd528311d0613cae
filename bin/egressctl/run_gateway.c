/* The gateway process of `egressctl run`. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/privilege.h"
#include "base/program.h"
#include "net/gateway.h"
#include "net/loop.h"
#include "run.h"

struct service {
    struct watcher keeper;
    const struct net_settings *settings;
    bool finished;
};

static void on_keeper(struct watcher *watcher, uint32_t events)
{
    (void)events;
    CONTAINER_OF(watcher, struct service, keeper)->finished = true;
}

static void on_denial(void *context, const struct decision *decision)
{
    const struct service *service = context;
    /* The client gets its answer only after the keeper has frozen or killed it. */
    message_denial(service->keeper.fd, decision,
                   service->settings->on_violation != RESPONSE_LOG && !decision->audited);
}

static int open_inside(void *context, ip_address address)
{
    const struct service *service = context;
    int fd = -1;
    if (message_send(service->keeper.fd, MESSAGE_WANT_SOCKET,
                     ip_is_v4(address) ? AF_INET : AF_INET6, -1))
        message_receive(service->keeper.fd, &fd);
    return fd;
}

static int publish(struct gateway *gateway, const struct port_list *ports, struct error *error)
{
    vec_each (port, ports) {
        int fd = socket_listen((struct endpoint){IP_LOOPBACK4, *port}, SOCK_STREAM, 0);
        if (fd < 0)
            return fail_errno(error, "cannot publish port %u", *port);
        if (gateway_listen(gateway, fd, LISTENER_PUBLISHED, error) < 0)
            return -1;
    }
    return 0;
}

/* Until this has returned, errors can still be printed. */
static struct gateway *prepare(struct run *run, struct service *service,
                               const struct gateway_config *config, struct error *error)
{
    if (descriptors_close((int[]){service->keeper.fd, events_fd()}, 2, error) < 0)
        return NULL;
    /* Neither the terminal nor a signal to the caller's group stops it; the keeper's end does. */
    setsid();
    prctl(PR_SET_NAME, "cordon-gateway");
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int loop = epoll_create1(EPOLL_CLOEXEC);
    if (null < 0 || loop < 0 || loop_add(loop, &service->keeper, EPOLLRDHUP | EPOLLONESHOT) < 0) {
        error_set_errno(error, "cannot start the gateway");
        return NULL;
    }
    struct gateway *gateway = gateway_create(config, loop, error);
    if (gateway == NULL || publish(gateway, &service->settings->published, error) < 0 ||
        confine_self(&run->request.invocation.effort, "dup2 dup3", error) < 0)
        return NULL;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return gateway;
}

int gateway_main(struct run *run, int keeper)
{
    struct service service = {{keeper, on_keeper}, &run->request.settings, false};
    struct journal journal = {on_denial, &service};
    const struct gateway_config config = {service.settings, &journal, run->tap, open_inside,
                                          &service};
    struct error error;
    struct gateway *gateway = prepare(run, &service, &config, &error);
    if (gateway == NULL)
        return refuse(&error);

    message_send(keeper, MESSAGE_READY, 0, -1);
    int fd;
    struct message message;
    while ((message = message_receive(keeper, &fd)).kind == MESSAGE_LISTENER) {
        if (gateway_listen(gateway, fd, (enum listener_role)message.number, &error) < 0)
            return EXIT_REFUSED;
    }
    while (!service.finished) {
        if (gateway_turn(gateway, &error) < 0)
            return EXIT_REFUSED;
    }
    if (!gateway_finish(gateway))
        message_send(keeper, MESSAGE_UNDELIVERED, 0, -1);
    /* The keeper need not wait while this process is taken down. */
    close(keeper);
    return 0;
}
