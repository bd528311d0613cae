#include "guest/setup.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <linux/random.h>

#include "base/file.h"
#include "channel/request.h"

#define HOST_NAME "cordon"
#define DEVICE "eth0"
#define RANDOM "/proc/sys/kernel/random/"
#define OWN_BOOT_ID "/dev/.boot_id"

static int set_clock(uint64_t nanoseconds, struct error *error)
{
    struct timespec now = {(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
    return clock_settime(CLOCK_REALTIME, &now) < 0 ? fail_errno(error, "cannot set the clock") : 0;
}

/* The kernel hashes what it is given, so the digits serve as they are, at four bits each. */
static int add_entropy(const char *digits, struct error *error)
{
    size_t length = strlen(digits);
    AUTO_FREE struct rand_pool_info *seed = mem_alloc(sizeof(*seed) + length);
    seed->entropy_count = (int)length * 4;
    seed->buf_size = (int)length;
    memcpy(seed->buf, digits, length); /* NOLINT(bugprone-not-null-terminated-result) */
    AUTO_CLOSE int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, RNDADDENTROPY, seed) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0)
        return fail_errno(error, "cannot seed the random numbers");
    return 0;
}

/*
 * The kernel draws its boot id when that is first read, so most clones need nothing. A mount in
 * /proc stops user namespaces from mounting their own, which is why this is not always done.
 */
static int cover_boot_id(struct error *error)
{
    AUTO_TEXT struct text id = {0};
    /* The clone of a fork may have the file from the machine that was saved. */
    const bool is_covered = access(OWN_BOOT_ID, F_OK) == 0;
    AUTO_CLOSE int fd = open(OWN_BOOT_ID, O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    AUTO_CLOSE int source = fd < 0 ? -1 : open(RANDOM "uuid", O_RDONLY | O_CLOEXEC);
    if (source < 0 || read_all(source, 64, &id) < 0 || write_all(fd, id.data, id.length) < 0 ||
        (!is_covered && mount(OWN_BOOT_ID, RANDOM "boot_id", NULL, MS_BIND, NULL) < 0))
        return fail_errno(error, "cannot give it a boot id");
    return 0;
}

/* An image's file may be a link to something that its own init would have made. */
static int replace(const char *path, const char *contents, struct error *error)
{
    mkdir("/etc", 0755);
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || write_all(fd, contents, strlen(contents)) < 0)
        return fail_errno(error, "cannot write %s", path);
    return 0;
}

static int name_host(struct error *error)
{
    static const char own[] = "127.0.0.1 localhost " HOST_NAME "\n::1 localhost\n";
    if (sethostname(HOST_NAME, strlen(HOST_NAME)) < 0)
        return fail_errno(error, "cannot set the host name");
    AUTO_TEXT struct text hosts = {0};
    text_add(&hosts, own);
    if (file_read(AT_FDCWD, "/etc/hosts", REQUEST_LIMIT, &hosts, error) == 0 &&
        str_after(hosts.data + strlen(own), own))
        return 0;
    return replace("/etc/hosts", hosts.data, error);
}

static struct sockaddr socket_address(in_addr_t address)
{
    union {
        struct sockaddr_in in;
        struct sockaddr any;
    } both = {.in = {.sin_family = AF_INET, .sin_addr.s_addr = address}};
    return both.any;
}

static int join_network(int control, const char *address, const char *gateway, struct error *error)
{
    size_t length = strcspn(address, "/");
    AUTO_FREE char *own = str_copy_n(address, length);
    unsigned long prefix = address[length] ? strtoul(address + length + 1, NULL, 10) : 32;
    uint32_t mask = (uint32_t)(UINT64_MAX << (32 - MIN(prefix, 32)));

    /* The gate has no IPv6, and would report the kernel's own solicitations. */
    const char *ipv6 = "/proc/sys/net/ipv6/conf/" DEVICE "/disable_ipv6";
    if (file_put(AT_FDCWD, ipv6, "1", error) < 0 && error->code != ENOENT)
        return -1;
    struct rtentry route = {
        .rt_dst = socket_address(INADDR_ANY),
        .rt_genmask = socket_address(INADDR_ANY),
        .rt_gateway = socket_address(inet_addr(gateway)),
        .rt_flags = RTF_UP | RTF_GATEWAY,
    };
    struct ifreq host = {.ifr_name = DEVICE, .ifr_addr = socket_address(inet_addr(own))};
    struct ifreq net = {.ifr_name = DEVICE, .ifr_netmask = socket_address(htonl(mask))};
    struct ifreq up = {.ifr_name = DEVICE, .ifr_flags = IFF_UP};
    if (ioctl(control, SIOCSIFADDR, &host) < 0 || ioctl(control, SIOCSIFNETMASK, &net) < 0 ||
        ioctl(control, SIOCSIFFLAGS, &up) < 0 ||
        (ioctl(control, SIOCADDRT, &route) < 0 && errno != EEXIST))
        return fail_errno(error, "cannot set up " DEVICE ", for which the kernel needs virtio_net");
    AUTO_FREE char *resolver = str_format("nameserver %s\n", gateway);
    return replace("/etc/resolv.conf", resolver, error);
}

static int start_network(const struct text *request, struct error *error)
{
    const char *address = request_get(request, "address");
    const char *gateway = request_get(request, "gateway");
    AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (control < 0 && errno == EAFNOSUPPORT && address == NULL)
        return 0;
    if (ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) < 0)
        return fail_errno(error, "cannot set up the loopback");
    return address && gateway ? join_network(control, address, gateway, error) : 0;
}

/* So that connections fail at once, and do not wait for a gate that is not there. */
static int leave_network(struct error *error)
{
    AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (control < 0 || ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = DEVICE}) < 0)
        return fail_errno(error, "cannot take " DEVICE " down");
    return 0;
}

static int settle(struct error *error)
{
    sync();
    return write_all(STDOUT_FILENO, "\n", 1) < 0 ? fail_errno(error, "cannot answer") : 0;
}

int setup_machine(const struct text *request, struct error *error)
{
    if (request_get(request, "settle"))
        return settle(error);
    const char *entropy = request_get(request, "entropy");
    const bool is_new = request_get(request, "restored") == NULL;
    if (set_clock(request_number(request, "time"), error) < 0 ||
        (entropy != NULL && add_entropy(entropy, error) < 0) ||
        (request_get(request, "boot-id") && cover_boot_id(error) < 0) ||
        (request_get(request, "offline") && leave_network(error) < 0) ||
        (is_new && name_host(error) < 0) ||
        ((is_new || request_get(request, "address")) && start_network(request, error) < 0))
        return fail_prefix(error, "cannot prepare the guest");
    return 0;
}

int setup_receive(int channel, struct error *error)
{
    char block[SETUP_BLOCK + 1] = {0};
    if (recv(channel, block, SETUP_BLOCK, MSG_WAITALL) != SETUP_BLOCK)
        return fail(error, "the host said nothing after the restore");
    return setup_machine(&(struct text){.data = block, .length = SETUP_BLOCK}, error);
}
