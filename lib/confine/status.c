#include "confine/status.h"

#include "confine/landlock.h"

enum {
    NEVER = ABI_NEWEST + 1
};

static const struct {
    const char *subject;
    int abi;
    const char *closed_by;
} subjects[] = {
    {"reading, writing and executing files", ABI_FILES, "nswrap"},
    {"tracing other processes, and their secrets in /proc", ABI_FILES, "nswrap"},
    {"truncating files", ABI_TRUNCATE, "scwrap or nswrap"},
    {"TCP bind and connect", ABI_TCP, "scwrap or nswrap"},
    {"ioctl on devices", ABI_IOCTL, "nswrap"},
    {"abstract Unix sockets", ABI_SCOPES, "scwrap or nswrap"},
    {"signals to other processes", ABI_SCOPES, "nswrap"},
    {"Unix sockets by path", ABI_UNIX, "scwrap or nswrap"},
    {"UDP bind and send", ABI_UDP, "scwrap or nswrap"},
    {"chmod, chown, times and extended attributes", NEVER, "nswrap"},
    {"seeing that a path or a process exists", NEVER, "nswrap"},
    {"other processes' resource limits", NEVER, "scwrap or nswrap"},
    {"their priority, and processes that outlive the command", NEVER, "nswrap"},
    {"other terminals, and other programs' files in /dev/shm", NEVER, "nswrap"},
    {"System V IPC and message queues", NEVER, "scwrap or nswrap"},
    {"other socket families and protocols; listen without bind", NEVER, "scwrap"},
    {"terminal injection, io_uring, namespaces, keyrings", NEVER, "scwrap"},
    {"which hosts a port leads to", NEVER, "egressctl"},
    {"memory, processes and time", NEVER, "cgwrap"},
};

void landlock_describe(int abi, struct text *table)
{
    if (abi == 0)
        text_add(table, "Landlock is not available\n\n");
    else
        text_addf(table, "Landlock ABI %d\n\n", abi);
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        if (subjects[i].abi != NEVER && abi >= subjects[i].abi) {
            text_addf(table, "enforced  %s\n", subjects[i].subject);
            continue;
        }
        text_addf(table, "open      %-57s closed by %s", subjects[i].subject,
                  subjects[i].closed_by);
        if (subjects[i].abi != NEVER)
            text_addf(table, ", or Linux %s", landlock_linux(subjects[i].abi));
        text_add(table, "\n");
    }
    if (abi == ABI_FILES)
        text_addf(table, "\nMoving files between directories needs Linux %s.\n",
                  landlock_linux(ABI_REFER));
}
