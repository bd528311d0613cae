/* Firecracker. A boot is configured by a file, so only saving and restoring get an API socket. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "channel/frame.h"
#include "vm/driver.h"

#define CONFIG "config.json"
#define VSOCK "vsock"
#define API "api"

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
    if (spec->layer != LAYER_NONE) {
        add_drive(json, DRIVER_LAYER, spec->layer == LAYER_READ ? "true" : "false");
        text_add(json, ",");
    }
    add_drive(json, DRIVER_DISK, "false");
    text_add(json, "],\"network-interfaces\":[");
    if (spec->network) {
        text_add(json, "{\"iface_id\":\"eth0\",\"host_dev_name\":");
        text_add_json(json, spec->tap.device ? spec->tap.device : DRIVER_TAP);
        text_add(json, ",\"guest_mac\":");
        text_add_json(json, spec->tap.device ? spec->tap.mac : DRIVER_MAC);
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

static void call(struct monitor *monitor, const char *request, const char *body)
{
    monitor_say(
        monitor,
        str_format("%s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", request, strlen(body), body), -1,
        "HTTP/1.1 204");
}

static void load(struct monitor *monitor, const struct vm_spec *spec)
{
    AUTO_TEXT struct text json = {0};
    text_addf(&json,
              "{\"snapshot_path\":\"/proc/self/fd/%d\",\"resume_vm\":true,\"mem_backend\":"
              "{\"backend_type\":\"File\",\"backend_path\":\"" DRIVER_MEMORY "\"}",
              DRIVER_FD_STATE);
    if (spec->tap.device != NULL) {
        text_add(&json, ",\"network_overrides\":[{\"iface_id\":\"eth0\",\"host_dev_name\":");
        text_add_json(&json, spec->tap.device);
        text_add(&json, "}]");
    }
    text_add(&json, "}");
    call(monitor, "PUT /snapshot/load", json.data);
}

static void save(struct monitor *monitor, const struct vm_spec *spec)
{
    (void)spec;
    AUTO_FREE char *files = str_format(
        "{\"snapshot_path\":\"/proc/self/fd/%d\",\"mem_file_path\":\"/proc/self/fd/%d\"}",
        DRIVER_FD_STATE, DRIVER_FD_MEMORY);
    call(monitor, "PATCH /vm", "{\"state\":\"Paused\"}");
    call(monitor, "PUT /snapshot/create", files);
}

static int configure(struct launch *launch, struct error *error)
{
    AUTO_TEXT struct text json = {0};
    describe(launch->spec, &json);
    strlist_add_split(&launch->words, "--config-file " CONFIG, ' ');
    return file_replace(launch->directory, CONFIG, json.data, json.length, error);
}

static int prepare(struct launch *launch, struct error *error)
{
    static const char *const complaints[] = {"\"fault_message\"", NULL};
    const struct vm_spec *spec = launch->spec;
    const bool has_api = spec->snapshot != NULL || spec->saved;
    strlist_add_split(&launch->words,
                      has_api ? "--level Error --api-sock " API : "--no-api --level Error", ' ');
    if (spec->snapshot != NULL)
        load(launch->monitor, spec);
    else if (configure(launch, error) < 0)
        return -1;
    launch->must_accept = true;
    launch->our_end = listen_for_guest(launch->directory, error);
    launch->monitor->complaints = complaints;
    if (has_api)
        monitor_expect_socket(launch->monitor, launch->directory, API);
    return launch->our_end < 0 ? -1 : 0;
}

const struct driver firecracker_driver = {prepare, save};
