/* cordon-opener: reads the requests to a gate's opened hosts. Only cordon-secrets starts it. */

#include <fcntl.h>
#include <malloc.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/events.h"
#include "base/packet.h"
#include "base/privilege.h"
#include "base/program.h"
#include "chain/link.h"
#include "chain/walls.h"
#include "gateway/talk.h"
#include "gateway/wall.h"
#include "net/secrets.h"
#include "opener/relay.h"

struct service {
    struct plan plan;
    struct opener opener;
    struct journal journal;
    int keeper;
    struct watcher gateway;
    struct watcher front;
    bool finished;
};

static void on_denial(void *context, const struct decision *decision)
{
    const struct service *service = context;
    talk_denial(service->keeper, decision,
                service->opener.settings.on_violation != RESPONSE_LOG && !decision->audited);
}

static void on_remark(void *context, const char *line)
{
    talk_say(((const struct service *)context)->keeper, TALK_REMARK, 0, line);
}

/* The gateway reads a stranger's bytes, so nothing that it says is taken on trust. */
static void on_gateway(struct watcher *watcher, uint32_t events)
{
    (void)events;
    static struct opened opened;
    struct service *service = CONTAINER_OF(watcher, struct service, gateway);
    int sockets[2] = {-1, -1};
    struct packet packet = {&opened, sizeof(opened), sockets, COUNT_OF(sockets)};
    const ssize_t length = packet_receive(watcher->fd, &packet, 0);
    if (length <= 0) {
        service->finished = true;
        cleanup_close(&watcher->fd);
        watcher->fd = -1;
    } else if (packet.fd_count == COUNT_OF(sockets) &&
               (size_t)length == offsetof(struct opened, start) + opened.start_length) {
        relay_open(&service->opener, &opened, sockets);
    } else {
        service->opener.tally->opened--;
        for (size_t i = 0; i < packet.fd_count; i++)
            close(sockets[i]);
    }
}

static void on_front(struct watcher *watcher, uint32_t events)
{
    (void)events;
    struct opener *opener = &CONTAINER_OF(watcher, struct service, front)->opener;
    const struct talk order = talk_receive(watcher->fd, NULL);
    struct error error = {0};
    if (order.kind == TALK_CLOSED) {
        close(fd_take(&watcher->fd));
        return;
    }
    const int result = net_settings_change(&opener->settings, order.kind == TALK_GRANT,
                                           (enum key)order.number, order.text, &error);
    opener_judge_again(opener);
    talk_say(watcher->fd, TALK_REPLY, result, error.text);
}

static int take_over(struct service *service, struct error *error)
{
    struct opener *opener = &service->opener;
    AUTO_STRLIST struct strlist fields = {0};
    AUTO_STRLIST struct strlist bindings = {0};
    /* To its users, the opener is a part of egressctl. */
    if (wall_forbid_dumps(error) < 0 || program_start("egressctl", error) < 0 ||
        events_open(NULL, error) < 0 || helper_take_plan(&service->plan, error) < 0)
        return -1;
    service->keeper = note_take_fd(NOTE_GATEWAY_KEEPER);
    service->gateway = (struct watcher){note_take_fd(NOTE_OPENED), on_gateway};
    service->front = (struct watcher){note_take_fd(NOTE_GATEWAY_FRONT), on_front};
    if (service->keeper < 0 || !note_has(NOTE_SYSTEM_ROOTS) || !note_has(NOTE_USERS_ROOTS))
        return fail(error, "only a gate starts an opener");
    note_get_list(NOTE_CREDENTIALS, &fields);
    note_get_list(NOTE_BINDINGS, &bindings);
    trust_add(&opener->trust, note_get_bytes(NOTE_SYSTEM_ROOTS), true);
    trust_add(&opener->trust, note_get_bytes(NOTE_USERS_ROOTS), false);
    service->journal = (struct journal){on_denial, service};
    opener->opening.journal = &service->journal;
    opener->remark = on_remark;
    opener->context = service;
    opener->tally = tally_take(error);
    return opener->tally == NULL ||
                   net_settings_load(&opener->settings, &service->plan, error) < 0 ||
                   net_settings_bind(&opener->settings, &service->plan, &bindings, error) < 0
               ? -1
               : credentials_read(&opener->opening.credentials, &fields, error);
}

static int prepare(struct service *service, struct error *error)
{
    struct opener *opener = &service->opener;
    const int kept[] = {service->keeper, service->gateway.fd, service->front.fd, events_fd()};
    if (descriptors_close(kept, COUNT_OF(kept), error) < 0 || opener_start(opener, error) < 0 ||
        trust_write(&opener->trust, opener->issuer.certificate, note_get(NOTE_TRUST), error) < 0)
        return -1;
    notes_forget();
    descriptors_raise_limit();
    /* Buffers come and go with each read, and should not go back to the kernel in between. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    /* Neither the terminal nor a signal to the caller's group stops it; the gateway's end does. */
    setsid();
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    opener->loop = epoll_create1(EPOLL_CLOEXEC);
    if (null < 0 || opener->loop < 0 || loop_add(opener->loop, &service->gateway, EPOLLIN) < 0 ||
        loop_add(opener->loop, &service->front, EPOLLIN) < 0)
        return fail_errno(error, "cannot start the opener");
    if (opener_confine(&service->plan.effort, error) < 0)
        return -1;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return 0;
}

int main(void)
{
    static struct service service;
    struct error error;
    if (take_over(&service, &error) < 0 || prepare(&service, &error) < 0)
        return refuse(&error);
    talk_send(service.front.fd, TALK_READY, 0, -1);
    opener_warm_up(&service.opener);
    while (!service.finished) {
        if (opener_turn(&service.opener, &error) < 0)
            _exit(EXIT_REFUSED);
    }
    if (!opener_finish(&service.opener))
        talk_send(service.keeper, TALK_UNDELIVERED, 0, -1);
    /* OpenSSL's tidying would only keep the keeper waiting. */
    _exit(0);
}
