#include "vm/wake.h"

#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>

#include "channel/request.h"
#include "guest/setup.h"

int wake_describe(const struct vm_spec *spec, bool is_resumed, struct text *request,
                  struct error *error)
{
    uint8_t seed[32];
    struct timespec now;
    if (getrandom(seed, sizeof(seed), 0) != sizeof(seed) || clock_gettime(CLOCK_REALTIME, &now) < 0)
        return fail_errno(error, "cannot get the time and random bytes for the guest");
    AUTO_TEXT struct text digits = {0};
    for (size_t i = 0; i < sizeof(seed); i++)
        text_addf(&digits, "%02x", seed[i]);

    request_add(request, "action", "setup");
    request_add_number(request, "time", (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec));
    request_add(request, "entropy", digits.data);
    if (spec->snapshot != NULL || is_resumed)
        request_add(request, "restored", "");
    if (is_resumed)
        return 0;
    const struct snap_manifest *saved = spec->snapshot ? &spec->snapshot->manifest : NULL;
    if (saved != NULL && (saved->warm != NULL || saved->is_fork))
        request_add(request, "boot-id", "");
    if (vm_spec_was_online(spec) && spec->tap.device == NULL)
        request_add(request, "offline", "");
    if (spec->tap.device != NULL) {
        request_add(request, "address", spec->tap.address);
        request_add(request, "gateway", spec->tap.gateway);
    }
    return 0;
}

int wake_send(const struct vm_spec *spec, bool is_resumed, int channel, struct error *error)
{
    AUTO_TEXT struct text request = {0};
    char block[SETUP_BLOCK] = {0};
    if (wake_describe(spec, is_resumed, &request, error) < 0)
        return -1;
    if (request.length > sizeof(block))
        return fail(error, "the addresses of the TAP are too long");
    memcpy(block, request.data, request.length);
    if (send(channel, block, sizeof(block), MSG_DONTWAIT | MSG_NOSIGNAL) != sizeof(block))
        return fail_errno(error, "cannot wake the guest");
    return 0;
}
