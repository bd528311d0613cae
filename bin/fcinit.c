/* fcinit: process 1 of a microVM. Mounts the image, then does what fcboot asks. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/options.h"
#include "base/program.h"
#include "guest/agent.h"
#include "guest/boot.h"
#include "guest/forwarder.h"
#include "guest/setup.h"

static const struct usage usage = {
    .synopsis = "",
    .summary = "The init of a microVM. The guest's kernel starts it; see fcboot(1).",
    .options = (const struct option_spec[]){{0}},
};

/* Saving a machine resets its vsock connection, in the original and in each clone. */
static int reconnect(struct error *error)
{
    AUTO_CLOSE int channel = boot_connect("vsock", error);
    return channel < 0 || setup_receive(channel, error) < 0 ? -1 : fd_take(&channel);
}

static int serve(struct error *error)
{
    const char *devices = getenv("FCINIT");
    umask(022);
    /* As systemd sets them; the kernel's hard limit of 4096 is too low for some tools. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 524288});
    if (boot_drivers(devices, error) < 0)
        return -1;
    int stage = boot_root(devices, error);
    if (stage < 0)
        return -1;
    const bool returns = str_list_has(devices, ',', "saved") && str_list_has(devices, ',', "vsock");
    int forwarder = str_list_has(devices, ',', "net") ? forwarder_listen() : -1;
    const struct machine machine = {
        .setup = setup_machine,
        .stage = stage,
        .is_init = true,
        .ledger = memfd_create("ledger", MFD_CLOEXEC),
        .proposals = memfd_create("proposals", MFD_CLOEXEC),
        .notifier = notifier_open(memfd_create("notifier", MFD_CLOEXEC)),
        .reconnect = returns ? reconnect : NULL,
        .extra = forwarder_part(&forwarder),
    };
    if (machine.ledger < 0 || machine.proposals < 0)
        return fail_errno(error, "cannot make a file in memory");
    const int channel = boot_connect(devices, error);
    return channel < 0 ? -1 : agent_serve(channel, &machine, error);
}

int main(int argc, char **argv)
{
    struct error error;
    if (program_start("fcinit", &error) < 0)
        return refuse(&error);
    /* A container has a process 1 too, but no such variable. */
    if (getpid() != 1 || getenv("FCINIT") == NULL) {
        int first = options_parse(&usage, argc, argv, NULL, &error);
        if (first > 0)
            error_set(&error, "only the kernel of a microVM may start this; see fcboot(1)");
        return first == 0 ? finish_output(0) : refuse(&error);
    }
    if (serve(&error) < 0)
        report("%s", error.text);
    /* A reset is what ends either VMM, and it does not wait for the console. */
    tcdrain(STDERR_FILENO);
    reboot(RB_AUTOBOOT);
    return EXIT_REFUSED;
}
