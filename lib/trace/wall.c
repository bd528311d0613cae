#include "trace/wall.h"

#include "base/deputy.h"
#include "confine/confine.h"

#define EVENT_CALLS "poll ppoll recvmsg sendmsg kill " DEPUTY_CALLS
#define TRACING_CALLS "ptrace process_vm_readv"
/* To judge a path it looks at the host's files, and at the start of programs and possible keys. */
#define LOOKING_CALLS                                                                           \
    "open openat lseek stat fstat lstat newfstatat statx access faccessat faccessat2 readlink " \
    "readlinkat getdents64 getcwd getgroups"
/* getifaddrs(3) says whether an address is the host's own. */
#define ADDRESS_CALLS "socket bind getsockname time"

static int raise_wall(const char *calls, unsigned sockets, struct best_effort *effort,
                      struct error *error)
{
    const struct confine_rules rules = {.calls = calls, .sockets = sockets, .filter_only = true};
    return confine(&rules, effort, error) < 0 ? fail_prefix(error, "cannot confine itself") : 0;
}

int trace_wall_for_events(struct best_effort *effort, struct error *error)
{
    return raise_wall(EVENT_CALLS, 0, effort, error);
}

int trace_wall_for_tracer(struct best_effort *effort, struct error *error)
{
    return raise_wall(EVENT_CALLS " " TRACING_CALLS " " LOOKING_CALLS " " ADDRESS_CALLS,
                      SOCKETS_ROUTE, effort, error);
}
