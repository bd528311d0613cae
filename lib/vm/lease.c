#include "vm/lease.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/packet.h"
#include "hold/socket.h"
#include "vm/cable.h"

enum {
    PATIENCE_SECONDS = 30
};

int lease_send(int socket, const char *text, const int *fds, size_t count)
{
    const struct packet packet = {
        .bytes = (void *)text, .size = strlen(text), .fds = (int *)fds, .fd_count = count};
    return packet_send(socket, &packet, MSG_DONTWAIT);
}

ssize_t lease_receive(int socket, char *text, size_t size, int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    struct packet packet = {.bytes = text, .size = size - 1, .fds = fds, .fd_count = count};
    const ssize_t length = packet_receive(socket, &packet, 0);
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

char *lease_open(struct lease *lease, const char *path, struct error *error)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    char hello[sizeof(LEASE_HELLO) + PATH_MAX];
    lease->line = socket_dial(path, error);
    if (lease->line < 0) {
        if (error->code == ENOENT || error->code == ECONNREFUSED)
            error_advise(error, "fcsnap pool starts a pool");
        return NULL;
    }
    if (setsockopt(lease->line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0) {
        error_set_errno(error, "cannot limit the wait for the pool");
    } else if (lease_receive(lease->line, hello, sizeof(hello), NULL, 0) <= 0) {
        error_set(error, "the pool at %s does not answer", path);
        error->code = ECONNREFUSED;
    } else if (str_after(hello, LEASE_HELLO "/") == NULL) {
        error_set(error, "what listens at %s is not a pool of this version", path);
    } else {
        return str_copy(str_after(hello, LEASE_HELLO));
    }
    lease_close(lease);
    return NULL;
}

void lease_take(struct lease *lease, const struct snapshot *snapshot)
{
    char answer[sizeof(LEASE_GRANTED_CABLE)] = "";
    int fds[3] = {-1, -1, -1};
    const bool granted = lease_send(lease->line, snapshot->manifest.sum.hex, NULL, 0) == 0 &&
                         lease_receive(lease->line, answer, sizeof(answer), fds, 3) > 0 &&
                         str_after(answer, LEASE_GRANTED) && fds[1] >= 0;
    lease->channel = fds[0];
    lease->console = fds[1];
    lease->members = fds[2];
    lease->has_cable = str_equal(answer, LEASE_GRANTED_CABLE);
    if (!granted)
        lease_close(lease);
}

bool lease_plug(const struct lease *lease, const char *device)
{
    AUTO_CLOSE int tap = lease->has_cable ? cable_open_tap(device) : -1;
    return tap >= 0 && lease_send(lease->line, LEASE_PLUG, &tap, 1) == 0;
}

void lease_close(struct lease *lease)
{
    cleanup_close(&lease->channel);
    cleanup_close(&lease->console);
    cleanup_close(&lease->members);
    cleanup_close(&lease->line);
    *lease = LEASE_NONE;
}
