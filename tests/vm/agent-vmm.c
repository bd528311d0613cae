/*
 * Stands in for QEMU: fcinit's agent on the channel, with no VM around it. It tests the protocol
 * and both its ends in milliseconds, and says nothing about any VMM. The confinement that fcboot
 * gives a VMM is all that keeps the commands from the host's files.
 */
#include <sys/mman.h>

#include "base/program.h"
#include "guest/agent.h"
#include "vm/driver.h"

int main(void)
{
    struct error error;
    const struct machine machine = {
        .stage = -1,
        .ledger = memfd_create("ledger", MFD_CLOEXEC),
        .proposals = memfd_create("proposals", MFD_CLOEXEC),
        .notifier = notifier_open(memfd_create("notifier", MFD_CLOEXEC)),
    };
    return agent_serve(DRIVER_FD_CHANNEL, &machine, &error) < 0 ? refuse(&error) : 0;
}
