/* cordon-agent: the last link of a held chain. Starts commands in the sandbox for holdwrap. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/options.h"
#include "base/privilege.h"
#include "base/program.h"
#include "guest/agent.h"

static const struct usage usage = {
    .synopsis = "",
    .summary = "Start the commands of a held sandbox. holdwrap runs it; see cordon-hold(7).",
};

/*
 * Commands are this process's equals, so it keeps its memory and descriptors from them, and takes
 * no signal that it can refuse. They start with none ignored, however the holder was started.
 */
static int harden(struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    if (prctl(PR_SET_DUMPABLE, 0L) < 0 || sigprocmask(SIG_BLOCK, &all, NULL) < 0)
        return fail_errno(error, "cannot guard against the commands");
    if (descriptors_seal(NULL, 0, error) < 0)
        return -1;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    return 0;
}

/* In the private /tmp, since a policy may well deny memfd_create. Only a copy needs these. */
static int open_unnamed(void)
{
    const int fd = open("/tmp", O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? memfd_create("ledger", MFD_CLOEXEC) : fd;
}

static int serve(struct error *error)
{
    const struct machine machine = {
        .stage = -1,
        .ledger = open_unnamed(),
        .proposals = open_unnamed(),
        .notifier = notifier_open(open_unnamed()),
        .is_process = true,
    };
    const int channel = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (channel < 0 || dup2(STDOUT_FILENO, STDIN_FILENO) < 0)
        return fail_errno(error, "cannot take the channel");
    return harden(error) < 0 ? -1 : agent_serve(channel, &machine, error);
}

int main(int argc, char **argv)
{
    struct error error;
    struct stat input;
    if (program_start("cordon-agent", &error) < 0)
        return refuse(&error);
    const int first = options_parse(&usage, argc, argv, NULL, &error);
    if (first == 0)
        return finish_output(0);
    if (first > 0 && (first < argc || fstat(STDIN_FILENO, &input) < 0 || !S_ISSOCK(input.st_mode)))
        error_set(&error, "only holdwrap may start this; see cordon-hold(7)");
    else if (first > 0 && serve(&error) == 0)
        return 0;
    return refuse(&error);
}
