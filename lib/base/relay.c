#include "base/relay.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

bool relay_one(int signals, relay_deliver *deliver, void *context)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return false;
    const struct caught signal = {.number = (int)info.ssi_signo,
                                  .from_terminal = info.ssi_code == SI_KERNEL,
                                  .sender = (pid_t)info.ssi_pid};
    if (signal.number == SIGCHLD || signal.sender != getpid())
        deliver(context, signal);
    return true;
}

void relay_all(int signals, relay_deliver *deliver, void *context)
{
    while (relay_one(signals, deliver, context))
        continue;
}
