/* cordon-gateway: serves the listeners of a gate. Only gateway/gate.c starts it. */

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/events.h"
#include "base/privilege.h"
#include "base/program.h"
#include "chain/link.h"
#include "chain/walls.h"
#include "gateway/gateway.h"
#include "gateway/talk.h"
#include "gateway/wall.h"
#include "net/loop.h"
#include "net/secrets.h"

struct service {
    struct watcher keeper;
    /* For orders; its descriptor is -1 if there can be none. */
    struct watcher front;
    struct gateway *gateway;
    struct plan plan;
    struct net_settings settings;
    bool finished;
};

static void on_keeper(struct watcher *watcher, uint32_t events)
{
    (void)events;
    CONTAINER_OF(watcher, struct service, keeper)->finished = true;
}

static void on_front(struct watcher *watcher, uint32_t events)
{
    (void)events;
    const struct service *service = CONTAINER_OF(watcher, struct service, front);
    const struct talk order = talk_receive(watcher->fd, NULL);
    struct error error = {0};
    if (order.kind == TALK_CLOSED) {
        close(fd_take(&watcher->fd));
        return;
    }
    const int result = gateway_change(service->gateway, order.kind == TALK_GRANT,
                                      (enum key)order.number, order.text, &error);
    talk_say(watcher->fd, TALK_REPLY, result, error.text);
}

static void on_denial(void *context, const struct decision *decision)
{
    const struct service *service = context;
    /* The client gets its answer only after the keeper has frozen or killed it. */
    talk_denial(service->keeper.fd, decision,
                service->settings.on_violation != RESPONSE_LOG && !decision->audited);
}

static int ask_for_socket(const struct service *service, enum talk_kind kind, int number)
{
    int fd = -1;
    if (talk_send(service->keeper.fd, kind, number, -1))
        talk_receive(service->keeper.fd, &fd);
    return fd;
}

static int open_inside(void *context, ip_address address)
{
    return ask_for_socket(context, TALK_WANT_SOCKET, ip_is_v4(address) ? AF_INET : AF_INET6);
}

static int listen_inside(void *context, struct endpoint endpoint)
{
    return ask_for_socket(context, ip_is_v4(endpoint.address) ? TALK_WANT_PORT4 : TALK_WANT_PORT6,
                          endpoint.port);
}

static bool has_guest(void *context)
{
    const struct service *service = context;
    return talk_send(service->keeper.fd, TALK_ASK_GUEST, 1, -1) &&
           talk_receive(service->keeper.fd, NULL).number != 0;
}

static int take_over(struct service *service, struct error *error)
{
    /* These become the environment, so they are never freed. */
    static struct strlist variables;
    /* To its users, the gateway is a part of egressctl. */
    if (program_start("egressctl", error) < 0 || events_open(NULL, error) < 0 ||
        helper_take_plan(&service->plan, error) < 0)
        return -1;
    service->keeper = (struct watcher){note_take_fd(NOTE_GATEWAY_KEEPER), on_keeper};
    service->front = (struct watcher){note_take_fd(NOTE_GATEWAY_FRONT), on_front};
    if (service->keeper.fd < 0)
        return fail(error, "only `egressctl run` and `nswrap --gate` start a gateway");
    note_get_list(NOTE_GATEWAY_VARIABLES, &variables);
    vec_each (variable, &variables) {
        if (putenv(*variable) != 0)
            out_of_memory();
    }
    const struct rule *proxy = plan_last(&service->plan, KEY_UPSTREAM_PROXY);
    AUTO_STRLIST struct strlist bindings = {0};
    note_get_list(NOTE_BINDINGS, &bindings);
    if (net_settings_load(&service->settings, &service->plan, error) < 0 ||
        net_settings_bind(&service->settings, &service->plan, &bindings, error) < 0)
        return -1;
    return proxy_configure(&service->settings.proxy, proxy ? proxy->value : NULL, error);
}

static int publish(struct gateway *gateway, const struct port_list *ports, struct error *error)
{
    vec_each (port, ports) {
        if (gateway_publish(gateway, port->near, error) < 0)
            return -1;
    }
    return 0;
}

/* Until this has returned, errors can still be printed. */
static struct gateway *prepare(struct service *service, const struct gateway_config *config,
                               struct error *error)
{
    const int kept[] = {service->keeper.fd, service->front.fd, config->opener, config->asker,
                        events_fd()};
    if (descriptors_close(kept, COUNT_OF(kept), error) < 0)
        return NULL;
    /* Neither the terminal nor a signal to the caller's group stops it; the keeper's end does. */
    setsid();
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int loop = epoll_create1(EPOLL_CLOEXEC);
    if (null < 0 || loop < 0 || loop_add(loop, &service->keeper, EPOLLRDHUP | EPOLLONESHOT) < 0 ||
        (service->front.fd >= 0 && loop_add(loop, &service->front, EPOLLIN) < 0)) {
        error_set_errno(error, "cannot start the gateway");
        return NULL;
    }
    struct gateway *gateway = gateway_create(config, loop, error);
    if (gateway == NULL || publish(gateway, &service->settings.published, error) < 0 ||
        gateway_confine(&service->plan.effort,
                        service->front.fd >= 0 ? "dup2 dup3 listen" : "dup2 dup3", error) < 0)
        return NULL;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return gateway;
}

int main(void)
{
    static struct service service;
    struct error error;
    if (take_over(&service, &error) < 0)
        return refuse(&error);
    struct journal journal = {on_denial, &service};
    const struct gateway_config config = {.settings = &service.settings,
                                          .tally = tally_take(&error),
                                          .opener = note_take_fd(NOTE_OPENED),
                                          .asker = note_take_fd(NOTE_QUESTIONS),
                                          .journal = &journal,
                                          .has_guest = has_guest,
                                          .open_inside = open_inside,
                                          .listen_inside = listen_inside,
                                          .context = &service};
    struct gateway *gateway = service.gateway =
        config.tally ? prepare(&service, &config, &error) : NULL;
    if (gateway == NULL)
        return refuse(&error);

    const int keeper = service.keeper.fd;
    talk_send(keeper, TALK_READY, 0, -1);
    int fd;
    for (struct talk talk; (talk = talk_receive(keeper, &fd)).kind == TALK_LISTENER;) {
        if (gateway_listen(gateway, fd, (enum listener_role)talk.number, &error) < 0)
            return EXIT_REFUSED;
    }
    while (!service.finished) {
        if (gateway_turn(gateway, &error) < 0)
            return EXIT_REFUSED;
    }
    if (!gateway_finish(gateway))
        talk_send(keeper, TALK_UNDELIVERED, 0, -1);
    AUTO_STRLIST struct strlist curt = {0};
    gateway_curt_hosts(gateway, &curt);
    vec_each (name, &curt)
        talk_say(keeper, TALK_CURT_HOST, 0, *name);
    /* The keeper need not wait while this process is taken down. */
    close(keeper);
    return 0;
}
