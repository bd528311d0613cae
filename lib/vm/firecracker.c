/* Firecracker, configured by a file: a cold boot needs no API socket, so it gets none. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "channel/frame.h"
#include "vm/driver.h"

#define CONFIG "config.json"
#define VSOCK "vsock"

static void add_drive(struct text *json, const char *name, const char *read_only)
{
    text_addf(json,
              "{\"drive_id\":\"%s\",\"path_on_host\":\"%s\",\"is_root_device\":false,"
              "\"is_read_only\":%s}",
              name, name, read_only);
}

static void describe(const struct vm_spec *spec, struct text *json)
{
    AUTO_FREE char *arguments = driver_kernel_arguments(spec, "vsock");
    text_addf(json,
              "{\"boot-source\":{\"kernel_image_path\":\"" DRIVER_KERNEL "\","
              "\"initrd_path\":\"" DRIVER_INITRD "\",\"boot_args\":\"reboot=k %s\"},"
              "\"machine-config\":{\"vcpu_count\":%u,\"mem_size_mib\":%" PRIu64 "},"
              "\"vsock\":{\"guest_cid\":3,\"uds_path\":\"" VSOCK "\"},\"drives\":[",
              arguments, spec->vcpus, spec->ram >> 20);
    add_drive(json, DRIVER_ROOT, "true");
    text_add(json, ",");
    add_drive(json, DRIVER_DISK, "false");
    text_add(json, "],\"network-interfaces\":[");
    if (spec->tap.device != NULL) {
        text_add(json, "{\"iface_id\":\"eth0\",\"host_dev_name\":");
        text_add_json(json, spec->tap.device);
        text_add(json, ",\"guest_mac\":");
        text_add_json(json, spec->tap.mac);
        text_add(json, "}");
    }
    text_add(json, "]}\n");
}

/* When the guest dials port N, Firecracker connects to its own socket's path plus "_N". */
static int listen_for_guest(int directory, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" VSOCK "_%d", directory,
             FRAME_VSOCK_PORT);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, 1) < 0)
        return fail_errno(error, "cannot listen for the guest");
    return fd_take(&fd);
}

int firecracker_prepare(struct launch *launch, struct error *error)
{
    AUTO_TEXT struct text json = {0};
    describe(launch->spec, &json);
    if (file_replace(launch->directory, CONFIG, json.data, json.length, error) < 0)
        return -1;
    strlist_add_split(&launch->words, "--no-api --level Error --config-file " CONFIG, ' ');
    launch->must_accept = true;
    launch->our_end = listen_for_guest(launch->directory, error);
    return launch->our_end < 0 ? -1 : 0;
}
