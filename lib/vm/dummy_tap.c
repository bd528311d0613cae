#include "vm/dummy_tap.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/if_tun.h>

#include "ns/namespaces.h"
#include "vm/cable.h"
#include "vm/driver.h"

#define TUN "/dev/net/tun"

bool dummy_tap_is_possible(void)
{
    AUTO_CLOSE int fd = open(TUN, O_RDWR | O_CLOEXEC);
    return fd >= 0;
}

int dummy_tap_enter(int line, struct error *error)
{
    const struct identity identity = {geteuid(), getegid()};
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0) {
        error_set_errno(error, "cannot make a user and network namespace");
        namespaces_advise(error);
        return -1;
    }
    if (namespaces_map(identity, error) < 0)
        return -1;
    AUTO_CLOSE int fd = open(TUN, O_RDWR | O_CLOEXEC);
    struct ifreq request = {.ifr_name = DRIVER_TAP, .ifr_flags = IFF_TAP | IFF_NO_PI};
    /* Persistent, so that the namespace's end removes it and no close has to wait for that. */
    if (fd >= 0 && ioctl(fd, TUNSETIFF, &request) == 0 &&
        ioctl(fd, TUNSETOWNER, (long)identity.user) == 0 && ioctl(fd, TUNSETPERSIST, 1L) == 0)
        return line < 0 ? 0 : cable_offer(line, error);
    error_set_errno(error, "cannot make a TAP for the snapshot's network device");
    return fail_advise(error, "that needs " TUN ", with its usual mode of 0666");
}
