#include "vm/lease.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>

#include "hold/socket.h"
#include "vm/parcel.h"

enum {
    PATIENCE_SECONDS = 30
};

char *lease_open(struct lease *lease, const char *path, struct error *error)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    char greeting[sizeof(LEASE_GREETING) + PATH_MAX];
    lease->line = socket_dial(path, error);
    if (lease->line < 0) {
        if (error->code == ENOENT || error->code == ECONNREFUSED)
            error_advise(error, "fcsnap pool starts a pool");
        return NULL;
    }
    if (setsockopt(lease->line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0) {
        error_set_errno(error, "cannot limit the wait for the pool");
    } else if (parcel_receive(lease->line, greeting, sizeof(greeting), NULL, 0) <= 0) {
        error_set(error, "the pool at %s does not answer", path);
        error->code = ECONNREFUSED;
    } else if (str_after(greeting, LEASE_GREETING "/") == NULL) {
        error_set(error, "what listens at %s is not a pool of this version", path);
    } else {
        return str_copy(str_after(greeting, LEASE_GREETING));
    }
    lease_close(lease);
    return NULL;
}

void lease_take(struct lease *lease, const struct snapshot *snapshot)
{
    char answer[sizeof(LEASE_GRANTED)];
    int fds[2] = {-1, -1};
    const bool granted = parcel_send(lease->line, snapshot->manifest.sum.hex, NULL, 0) == 0 &&
                         parcel_receive(lease->line, answer, sizeof(answer), fds, 2) > 0 &&
                         str_equal(answer, LEASE_GRANTED) && fds[1] >= 0;
    lease->channel = fds[0];
    lease->console = fds[1];
    if (!granted)
        lease_close(lease);
}

void lease_close(struct lease *lease)
{
    cleanup_close(&lease->channel);
    cleanup_close(&lease->console);
    cleanup_close(&lease->line);
    *lease = LEASE_NONE;
}
