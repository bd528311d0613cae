/* Stands in for lib/tc and the files that use it, in a build without eBPF. */
#include "base/program.h"
#include "commands.h"
#include "watchers.h"

static int fail_unbuilt(const char *what, struct error *error)
{
    return fail(error,
                "%s needs eBPF, which this build lacks; "
                "build with libbpf, clang, bpftool and --enable-ebpf",
                what);
}

static int refuse_unbuilt(const char *name)
{
    struct error error;
    fail_unbuilt(name, &error);
    return refuse(&error);
}

int command_attach(int argc, char **argv)
{
    (void)argc, (void)argv;
    return refuse_unbuilt("attach");
}

int command_detach(int argc, char **argv)
{
    (void)argc, (void)argv;
    return refuse_unbuilt("detach");
}

int command_status(int argc, char **argv)
{
    (void)argc, (void)argv;
    return refuse_unbuilt("status");
}

int command_watch(int argc, char **argv)
{
    (void)argc, (void)argv;
    return refuse_unbuilt("watch");
}

/* `run --tap` then goes on as it does for a user who may not load eBPF. */
struct watchers *watchers_offer(struct gate *gate, const pid_t *keeper)
{
    (void)gate, (void)keeper;
    return NULL;
}

struct part watchers_part(struct watchers *watchers)
{
    (void)watchers;
    return (struct part){0};
}

void watchers_finish(struct watchers *watchers)
{
    (void)watchers;
}
