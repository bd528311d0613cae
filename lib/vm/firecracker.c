/* Firecracker. A boot is configured by a file, so only saving and restoring get an API socket. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/json.h"
#include "channel/frame.h"
#include "vm/driver.h"

#define CONFIG "config.json"
#define VSOCK "vsock"
#define API "api"
#define INTERFACE "eth0"

enum {
    GUEST_CID = 3
};

static void add_drive(struct text *json, const char *name, bool is_read_only)
{
    json_begin_object(json, NULL);
    json_add_string(json, "drive_id", name);
    json_add_string(json, "path_on_host", name);
    json_add_bool(json, "is_root_device", false);
    json_add_bool(json, "is_read_only", is_read_only);
    json_end_object(json);
}

/* `mac` is NULL for a restore, which cannot change it. */
static void add_interface(struct text *json, const char *key, const char *tap, const char *mac)
{
    json_begin_array(json, key);
    json_begin_object(json, NULL);
    json_add_string(json, "iface_id", INTERFACE);
    json_add_string(json, "host_dev_name", tap);
    if (mac != NULL)
        json_add_string(json, "guest_mac", mac);
    json_end_object(json);
    json_end_array(json);
}

static void describe(const struct vm_spec *spec, struct text *json)
{
    AUTO_FREE char *arguments = driver_kernel_arguments(spec, "vsock");
    json_begin_object(json, NULL);

    json_begin_object(json, "boot-source");
    json_add_string(json, "kernel_image_path", DRIVER_KERNEL);
    json_add_string(json, "initrd_path", DRIVER_INITRD);
    json_add_string(json, "boot_args", arguments);
    json_end_object(json);

    json_begin_object(json, "machine-config");
    json_add_number(json, "vcpu_count", spec->vcpus);
    json_add_number(json, "mem_size_mib", (int64_t)(spec->ram >> 20));
    json_end_object(json);

    arch_add_firecracker_processor(json);

    json_begin_object(json, "vsock");
    json_add_number(json, "guest_cid", GUEST_CID);
    json_add_string(json, "uds_path", VSOCK);
    json_end_object(json);

    json_begin_array(json, "drives");
    add_drive(json, DRIVER_ROOT, true);
    if (spec->layer != LAYER_NONE)
        add_drive(json, DRIVER_LAYER, spec->layer == LAYER_READ);
    add_drive(json, DRIVER_DISK, false);
    json_end_array(json);

    const struct tap *tap = &spec->tap;
    if (spec->network)
        add_interface(json, "network-interfaces", tap->device ? tap->device : DRIVER_TAP,
                      tap->device ? tap->mac : DRIVER_MAC);
    json_end_object(json);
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

/* Closes the object that is open in `body`, sends it, and leaves the text empty. */
static void call(struct monitor *monitor, const char *request, struct text *body)
{
    json_end_object(body);
    monitor_say(monitor,
                str_format("%s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", request, body->length,
                           body->data),
                -1, "HTTP/1.1 204");
    text_free(body);
}

static void add_descriptor(struct text *json, const char *key, int fd)
{
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    json_add_string(json, key, path);
}

static void load(struct monitor *monitor, const struct vm_spec *spec)
{
    struct text json = {0};
    json_begin_object(&json, NULL);
    add_descriptor(&json, "snapshot_path", DRIVER_FD_STATE);
    json_add_bool(&json, "resume_vm", true);
    json_begin_object(&json, "mem_backend");
    json_add_string(&json, "backend_type", "File");
    json_add_string(&json, "backend_path", DRIVER_MEMORY);
    json_end_object(&json);
    if (spec->tap.device != NULL)
        add_interface(&json, "network_overrides", spec->tap.device, NULL);
    call(monitor, "PUT /snapshot/load", &json);
}

static void set_state(struct monitor *monitor, const char *state)
{
    struct text json = {0};
    json_begin_object(&json, NULL);
    json_add_string(&json, "state", state);
    call(monitor, "PATCH /vm", &json);
}

static int save(struct monitor *monitor, const struct vm_spec *spec, struct error *error)
{
    (void)spec, (void)error;
    struct text json = {0};
    set_state(monitor, "Paused");
    json_begin_object(&json, NULL);
    add_descriptor(&json, "snapshot_path", DRIVER_FD_STATE);
    add_descriptor(&json, "mem_file_path", DRIVER_FD_MEMORY);
    call(monitor, "PUT /snapshot/create", &json);
    return 0;
}

static void resume(struct monitor *monitor)
{
    set_state(monitor, "Resumed");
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
    static const char *const failure_words[] = {"\"fault_message\"", NULL};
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
    launch->monitor->failure_words = failure_words;
    if (launch->our_end < 0)
        return -1;
    return has_api ? monitor_expect_socket(launch->monitor, launch->directory, API, error) : 0;
}

const struct driver firecracker_driver = {.prepare = prepare, .save = save, .resume = resume};
