#include "guest/boot.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "base/file.h"
#include "base/program.h"
#include "channel/frame.h"

/* A disk dies with the VM, or is synchronised at the end, so nothing need reach it in order. */
#define UNORDERED "nobarrier,noinit_itable,noauto_da_alloc"

/* Modules with this in their name serve only a machine with that device. */
static const struct {
    const char *name;
    const char *device;
} optional_modules[] = {
    {"vsock", "vsock"}, {"virtio_console", "serial"}, {"virtio_net", "net"}, {"failover", "net"},
    {"dimlib", "net"},  {"virtio_pci", "pci"},
};

struct mounting {
    const char *type;
    const char *target;
    unsigned long flags;
    const char *options;
    /* A kernel may lack it. */
    bool optional;
};

enum {
    PLAIN = MS_NOSUID | MS_NODEV
};

static const struct mounting devices_mount = {
    .type = "devtmpfs", .target = "/dev", .flags = MS_NOSUID};
static const struct mounting system_mounts[] = {
    {"proc", "/proc", PLAIN | MS_NOEXEC},
    {"sysfs", "/sys", PLAIN | MS_NOEXEC, NULL, true},
    {"cgroup2", "/sys/fs/cgroup", PLAIN | MS_NOEXEC, NULL, true},
    {"devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"},
    {"tmpfs", "/dev/shm", PLAIN},
};

static const char *const links[][2] = {
    {"/proc/self/fd", "/dev/fd"},
    {"/proc/self/fd/0", "/dev/stdin"},
    {"/proc/self/fd/1", "/dev/stdout"},
    {"/proc/self/fd/2", "/dev/stderr"},
};

static int mount_at(const char *source, const struct mounting *what, struct error *error)
{
    mkdir(what->target, 0755);
    if (mount(source, what->target, what->type, what->flags, what->options) < 0 && !what->optional)
        return fail_errno(error, "cannot mount %s at %s", source, what->target);
    return 0;
}

static bool is_needed(const char *module, const char *devices)
{
    for (size_t i = 0; i < COUNT_OF(optional_modules); i++) {
        if (strstr(module, optional_modules[i].name))
            return str_list_has(devices, ',', optional_modules[i].device);
    }
    return true;
}

int boot_drivers(const char *devices, struct error *error)
{
    if (mount_at("devtmpfs", &devices_mount, error) < 0)
        return -1;
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, "/modules", &names, error) < 0)
        return error->code == ENOENT ? 0 : -1;
    strlist_sort(&names);
    vec_each (name, &names) {
        AUTO_FREE char *path = str_format("/modules/%s", *name);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        /*
         * A failure is ignored: some modules need a certain processor, and a vital one shows later.
         */
        if (is_needed(*name, devices) && syscall(SYS_finit_module, fd, "", 0) < 0)
            report("cannot load %s: %s", *name, strerror(errno));
        unlink(path);
    }
    return 0;
}

static int connect_vsock(struct error *error)
{
    struct sockaddr_vm host = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_HOST, .svm_port = FRAME_VSOCK_PORT};
    AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* The default of two seconds is too short for a busy host. */
    struct timeval patience = {.tv_sec = 60};
    /* The default holds just one stream's window, and newer kernels reset a full connection. */
    const uint64_t room = 16 * FRAME_WINDOW;
    if (fd >= 0) {
        setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof(patience));
        setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_BUFFER_MAX_SIZE, &room, sizeof(room));
        setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_BUFFER_SIZE, &room, sizeof(room));
    }
    if (fd < 0 || connect(fd, (const struct sockaddr *)&host, sizeof(host)) < 0)
        return fail_errno(error, "cannot reach the host over vsock");
    return fd_take(&fd);
}

/* The port appears a little after its driver, when the VMM has announced it. */
static int open_serial_port(struct error *error)
{
    AUTO_CLOSE int news = inotify_init1(IN_CLOEXEC);
    if (news < 0 || inotify_add_watch(news, "/dev", IN_CREATE) < 0)
        return fail_errno(error, "cannot watch /dev");
    glob_t found;
    while (glob("/dev/vport*p1", 0, NULL, &found) != 0) {
        char events[4096];
        if (read(news, events, sizeof(events)) < 0)
            return fail_errno(error, "cannot watch /dev");
    }
    int fd = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot open %s", found.gl_pathv[0]);
    globfree(&found);
    return fd;
}

int boot_connect(const char *devices, struct error *error)
{
    return str_list_has(devices, ',', "vsock") ? connect_vsock(error) : open_serial_port(error);
}

/* VMMs find the disks in opposite orders, so any layer is in the middle. */
static int mount_disks(const char *devices, struct error *error)
{
    int first_is_image;
    AUTO_CLOSE int first = open("/dev/vda", O_RDONLY | O_CLOEXEC);
    if (first < 0 || ioctl(first, BLKROGET, &first_is_image) < 0)
        return fail_errno(error, "cannot find the disks, for which the kernel needs virtio_mmio, "
                                 "virtio_blk and ACPI");
    static const struct mounting image = {.type = "ext4", .target = "/image", .flags = MS_RDONLY};
    static const struct mounting disk = {
        .type = "ext4", .target = "/disk", .flags = MS_NOATIME, .options = UNORDERED};
    static const struct mounting upper = {
        .type = "ext4", .target = "/layer", .flags = MS_NOATIME, .options = UNORDERED};
    static const struct mounting lower = {.type = "ext4", .target = "/layer", .flags = MS_RDONLY};
    const struct mounting *layer = str_list_has(devices, ',', "upper")   ? &upper
                                   : str_list_has(devices, ',', "lower") ? &lower
                                                                         : NULL;
    const char *last = layer ? "/dev/vdc" : "/dev/vdb";
    if (mount_at(first_is_image ? "/dev/vda" : last, &image, error) < 0)
        return fail_prefix(error, "the root image is unusable");
    if (layer != NULL && mount_at("/dev/vdb", layer, error) < 0)
        return -1;
    return mount_at(first_is_image ? last : "/dev/vda", &disk, error);
}

static int enter_overlay(const char *devices, struct error *error)
{
    /* An upper directory that has been volatile cannot be mounted again. */
    const bool lasts = str_list_has(devices, ',', "upper");
    const char *disk = lasts ? "/layer" : "/disk";
    AUTO_FREE char *options =
        str_format("lowerdir=%s/image,upperdir=%s/upper,workdir=%s/work,redirect_dir=on%s",
                   str_list_has(devices, ',', "lower") ? "/layer/upper:" : "", disk, disk,
                   lasts ? "" : ",volatile");
    if (chdir(disk) < 0 || (mkdir("upper", 0755) < 0 && errno != EEXIST) ||
        (mkdir("work", 0700) < 0 && errno != EEXIST))
        return fail_errno(error, "cannot write to the disk");
    if (mount_at("overlay",
                 &(struct mounting){
                     .type = "overlay", .target = "/new", .flags = MS_NOATIME, .options = options},
                 error) < 0)
        return -1;
    /* Unlike a bare chroot, this leaves the root on top, as user namespaces require. */
    if (chdir("/new") < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return fail_errno(error, "cannot enter the root image");
    return 0;
}

static int furnish(struct error *error)
{
    if (mount_at("devtmpfs", &devices_mount, error) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(system_mounts); i++) {
        if (mount_at(system_mounts[i].type, &system_mounts[i], error) < 0)
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (symlink(links[i][0], links[i][1]) < 0)
            return fail_errno(error, "cannot make %s", links[i][1]);
    }
    if (mkdir("/tmp", 0777) == 0)
        chmod("/tmp", 01777);
    return 0;
}

int boot_root(const char *devices, struct error *error)
{
    if (mount_disks(devices, error) < 0)
        return -1;
    /* Trees are unpacked as their owners. */
    if (mkdir("/disk/trees", 0) < 0 || chmod("/disk/trees", 01777) < 0)
        return fail_errno(error, "cannot write to the disk");
    AUTO_CLOSE int stage = open("/disk/trees", O_PATH | O_CLOEXEC);
    if (stage < 0)
        return fail_errno(error, "cannot open the disk");
    return enter_overlay(devices, error) < 0 || furnish(error) < 0 ? -1 : fd_take(&stage);
}
