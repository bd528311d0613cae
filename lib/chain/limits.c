#include "chain/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/notes.h"

static const struct {
    unsigned resource;
    const char *name;
} deferred[] = {{RLIMIT_FSIZE, "file-size"}, {RLIMIT_NOFILE, "open-files"}};

bool limits_ask(int line, enum limits_request request)
{
    char byte = (char)request;
    if (line < 0)
        return true;
    ssize_t length = send(line, &byte, 1, MSG_NOSIGNAL);
    if (length == 1)
        length = TEMP_FAILURE_RETRY(read(line, &byte, 1));
    return length == 1 && byte == 1;
}

static uint64_t noted(const char *name)
{
    return note_get(name) ? strtoull(note_get(name), NULL, 10) : UINT64_MAX;
}

void limits_defer(unsigned resource, uint64_t most)
{
    for (size_t i = 0; i < COUNT_OF(deferred); i++) {
        if (deferred[i].resource != resource || most >= noted(deferred[i].name))
            continue;
        AUTO_FREE char *number = str_format("%" PRIu64, most);
        note_set(deferred[i].name, number);
    }
}

uint64_t limits_take(unsigned resource)
{
    uint64_t most = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(deferred); i++) {
        if (deferred[i].resource == resource) {
            most = noted(deferred[i].name);
            note_set(deferred[i].name, NULL);
        }
    }
    return most;
}

bool limits_are_deferred(void)
{
    for (size_t i = 0; i < COUNT_OF(deferred); i++) {
        if (note_has(deferred[i].name))
            return true;
    }
    return false;
}

int limits_impose(struct error *error)
{
    return limits_impose_on(0, error);
}

int limits_impose_on(pid_t pid, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(deferred); i++) {
        const uint64_t most = noted(deferred[i].name);
        struct rlimit limit;
        if (most == UINT64_MAX)
            continue;
        if (prlimit(pid, deferred[i].resource, NULL, &limit) < 0)
            return fail_errno(error, "cannot limit %s", deferred[i].name);
        limit.rlim_cur = limit.rlim_max = MIN(most, limit.rlim_max);
        if (prlimit(pid, deferred[i].resource, &limit, NULL) < 0)
            return fail_errno(error, "cannot limit %s", deferred[i].name);
    }
    return 0;
}
