#include "base/deadline.h"

#include <signal.h>

static uint64_t after(uint64_t now, uint64_t duration)
{
    return duration > UINT64_MAX - now ? UINT64_MAX : now + duration;
}

struct deadline deadline_start(uint64_t now, uint64_t timeout_ms, uint64_t grace_ms)
{
    return (struct deadline){.at_ms = timeout_ms ? after(now, timeout_ms) : 0,
                             .grace_ms = grace_ms};
}

int deadline_step(struct deadline *deadline, uint64_t now)
{
    if (deadline->at_ms == 0 || now < deadline->at_ms)
        return 0;
    const bool is_second = deadline->is_reached;
    deadline->is_reached = true;
    deadline->at_ms = is_second ? 0 : after(now, deadline->grace_ms);
    return is_second ? SIGKILL : SIGTERM;
}
