#include "vm/cable.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>

#include "base/file.h"
#include "base/packet.h"
#include "vm/driver.h"

enum {
    /* Both ends have virtio's header, so a frame can be a whole IP packet that is not yet cut. */
    FRAME_MOST = 65 * 1024,
    /* Before the other direction has its turn. */
    BATCH = 64,
    /* The kernel gives as much of this as its settings allow. */
    ROOM = 4 << 20,
};

int cable_offer(int line, struct error *error)
{
    /* Or this namespace's own stack would speak to the guest. */
    if (file_put(AT_FDCWD, "/proc/sys/net/ipv6/conf/" DRIVER_TAP "/disable_ipv6", "1", error) < 0 &&
        error->code != ENOENT)
        return -1;
    int fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* On a host without packet sockets, callers with a network restore by themselves. */
    if (fd < 0)
        return 0;
    const struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                        .sll_protocol = htons(ETH_P_ALL),
                                        .sll_ifindex = (int)if_nametoindex(DRIVER_TAP)};
    if (ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = DRIVER_TAP, .ifr_flags = IFF_UP}) < 0 ||
        setsockopt(fd, SOL_PACKET, PACKET_VNET_HDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ROOM}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        packet_send(line, &(struct packet){"", 1, &fd, 1}, 0) < 0)
        return fail_errno(error, "cannot prepare the clone's network");
    return 0;
}

int cable_receive(int line)
{
    int fd = -1;
    return packet_receive(line, &(struct packet){&(char){0}, 1, &fd, 1}, 0) > 0 ? fd : -1;
}

int cable_open_tap(const char *device)
{
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", device);
    AUTO_CLOSE int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0 ||
                   ioctl(fd, TUNSETOFFLOAD, (long)(TUN_F_CSUM | TUN_F_TSO4)) < 0
               ? -1
               : fd_take(&fd);
}

void cable_carry(int from, int to)
{
    static char frame[FRAME_MOST];
    ssize_t length;
    for (int count = 0; count < BATCH && (length = read(from, frame, sizeof(frame))) > 0; count++)
        (void)!write(to, frame, (size_t)length);
}
