#include "confine/traced.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static uint32_t traced(uint32_t action, bool watched)
{
    if ((action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
        return SECCOMP_RET_TRAP | TRACED_MARK;
    if (action == SECCOMP_RET_LOG || (action == SECCOMP_RET_ALLOW && watched))
        return SECCOMP_RET_TRACE | TRACED_MARK;
    return action;
}

static void watch_if(struct filter *filter, const char *name, struct test test)
{
    const int call = call_number(filter->arch, name);
    if (filter->actions[call] == SECCOMP_RET_ALLOW &&
        filter->check_count < COUNT_OF(filter->checks))
        filter->checks[filter->check_count++] =
            (struct check){call, traced(SECCOMP_RET_ALLOW, true), {test}};
}

void filter_trace(struct filter *filter, const struct traced_reply *reply)
{
    const int map = call_number(filter->arch, "mmap");
    /* The C library tries clone3 with every signal blocked, and a trap would unblock one. */
    const int clone3 = call_number(filter->arch, "clone3");
    for (size_t i = 0; i < filter->check_count; i++) {
        struct check *check = &filter->checks[i];
        check->action = traced(check->action, reply->watched[check->call]);
    }
    for (int call = 0; call < CALL_LIMIT; call++) {
        if (call != clone3 || filter->actions[call] != (SECCOMP_RET_ERRNO | ENOSYS))
            filter->actions[call] =
                traced(filter->actions[call], reply->watched[call] && call != map);
    }
    if (reply->watched[map] && filter->actions[map] == SECCOMP_RET_ALLOW)
        filter->checks[filter->check_count++] =
            (struct check){map,
                           traced(SECCOMP_RET_ALLOW, true),
                           {{2 * 2, PROT_EXEC, PROT_EXEC}, {2 * 3, MAP_ANONYMOUS, 0}}};
    if (!reply->hears_output)
        return;
    for (uint32_t fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        watch_if(filter, "write", (struct test){0, UINT32_MAX, fd});
        watch_if(filter, "writev", (struct test){0, UINT32_MAX, fd});
    }
}

int filter_meet_tracer(struct filter *filter, int socket, bool in_view, struct error *error)
{
    AUTO_CLOSE int line = socket;
    const struct traced_request greeting = {*filter, in_view};
    struct traced_reply reply;
    if (send(line, &greeting, sizeof(greeting), MSG_NOSIGNAL) < 0)
        return fail_errno(error, "cannot reach the tracer");
    if (recv(line, &reply, sizeof(reply), MSG_TRUNC) != sizeof(reply))
        return fail(error, "cannot start the command: no tracer has attached");
    filter_trace(filter, &reply);
    return 0;
}
