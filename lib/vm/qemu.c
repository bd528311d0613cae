/* QEMU, with every device on virtio-mmio as Firecracker has them. */
#include <inttypes.h>
#include <sys/socket.h>

#include "base/json.h"
#include "vm/driver.h"

#define DONE "\"return\""
#define MIGRATED "\"completed\""

static void add_kernel(struct launch *launch)
{
    strlist_add_split(&launch->words, "-kernel " DRIVER_KERNEL " -initrd " DRIVER_INITRD " -append",
                      ' ');
    strlist_adopt(&launch->words, driver_kernel_arguments(launch->spec, "serial"));
}

static int make_pair(int *ours, int *theirs, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a channel to the VMM");
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

/* Begins a QMP command, and leaves its arguments open. */
static struct text begin_command(const char *name)
{
    struct text json = {0};
    json_begin_object(&json, NULL);
    json_add_string(&json, "execute", name);
    json_begin_object(&json, "arguments");
    return json;
}

static void send_command(struct monitor *monitor, struct text json, int fd, const char *answer)
{
    json_end_object(&json);
    json_end_object(&json);
    monitor_say(monitor, text_take(&json), fd, answer);
}

/* Sends a command with one argument. */
static void execute(struct monitor *monitor, const char *name, const char *key, const char *value,
                    int fd, const char *answer)
{
    struct text json = begin_command(name);
    json_add_string(&json, key, value);
    send_command(monitor, json, fd, answer);
}

/* A snapshot is a migration that leaves out the memory, which is a file already. */
static void begin_migration(struct monitor *monitor)
{
    static const char *const capabilities[] = {"x-ignore-shared", "events"};
    if (monitor->script.count > 0)
        return;
    send_command(monitor, begin_command("qmp_capabilities"), -1, DONE);
    struct text json = begin_command("migrate-set-capabilities");
    json_begin_array(&json, "capabilities");
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        json_begin_object(&json, NULL);
        json_add_string(&json, "capability", capabilities[i]);
        json_add_bool(&json, "state", true);
        json_end_object(&json);
    }
    json_end_array(&json);
    send_command(monitor, json, -1, DONE);
}

/* The machine is not stopped first, because it would then be restored as stopped. */
static int save(struct monitor *monitor, const struct vm_spec *spec, struct error *error)
{
    const int pipe = monitor_pour_into(monitor, spec->parts[PART_STATE], SNAP_STATE_MOST, error);
    if (pipe < 0)
        return -1;
    begin_migration(monitor);
    execute(monitor, "getfd", "fdname", "state", pipe, DONE);
    execute(monitor, "migrate", "uri", "fd:state", -1, MIGRATED);
    return 0;
}

static void resume(struct monitor *monitor)
{
    send_command(monitor, begin_command("cont"), -1, DONE);
}

static int add_monitor(struct launch *launch, struct text *line, struct error *error)
{
    static const char *const failure_words[] = {"\"desc\"", "\"failed\"", NULL};
    const struct vm_spec *spec = launch->spec;
    launch->monitor->failure_words = failure_words;
    text_addf(line,
              " -chardev socket,id=monitor,fd=%d -mon monitor,mode=control -M memory-backend=ram"
              " -object memory-backend-file,id=ram,size=%" PRIu64 "M,share=%s,mem-path=%s",
              DRIVER_FD_MONITOR, spec->ram >> 20, spec->saved ? "on" : "off", DRIVER_MEMORY);
    /* From version 11, QEMU migrates through a descriptor only if that is no regular file. */
    AUTO_CLOSE int state = fd_take(&launch->fds[DRIVER_FD_STATE]);
    if (spec->snapshot != NULL) {
        launch->fds[DRIVER_FD_STATE] = monitor_pour_from(launch->monitor, state, error);
        if (launch->fds[DRIVER_FD_STATE] < 0)
            return -1;
        /* egressctl would report the frames that announce a migrated machine. */
        text_add(line, " -incoming defer -global migration.announce-rounds=0");
        AUTO_FREE char *source = str_format("fd:%d", DRIVER_FD_STATE);
        begin_migration(launch->monitor);
        execute(launch->monitor, "migrate-incoming", "uri", source, -1, MIGRATED);
    }
    return make_pair(&launch->monitor->fd, &launch->fds[DRIVER_FD_MONITOR], error);
}

/* QEMU must not open a file again when it migrates: the link to it has gone by then. */
static void add_drive(struct text *line, const char *name, bool writable)
{
    text_addf(line,
              " -drive if=none,id=%s,format=raw,%s,file.locking=off,file=%s"
              " -device virtio-blk-device,drive=%s",
              name, writable ? "cache=unsafe,auto-read-only=off" : "readonly=on", name, name);
}

static int prepare(struct launch *launch, struct error *error)
{
    const struct vm_spec *spec = launch->spec;
    if (make_pair(&launch->our_end, &launch->fds[DRIVER_FD_CHANNEL], error) < 0)
        return -1;

    AUTO_TEXT struct text line = {0};
    text_addf(&line,
              "%s -smp %u -m %" PRIu64
              " -nodefaults -no-user-config -display none -no-reboot -serial stdio"
              " -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny"
              " -global virtio-mmio.force-legacy=false",
              spec->vmm.accelerated ? arch.qemu_accelerated : arch.qemu_emulated, spec->vcpus,
              spec->ram >> 20);
    add_drive(&line, DRIVER_ROOT, false);
    if (spec->layer != LAYER_NONE)
        add_drive(&line, DRIVER_LAYER, spec->layer == LAYER_WRITTEN);
    add_drive(&line, DRIVER_DISK, true);
    text_addf(&line,
              " -device virtio-serial-device,max_ports=2 -chardev socket,id=channel,fd=%d"
              " -device virtserialport,chardev=channel,nr=1",
              DRIVER_FD_CHANNEL);
    if (spec->tap.device != NULL || vm_spec_needs_dummy_tap(spec)) {
        text_addf(&line,
                  " -netdev tap,id=net,ifname=%s,script=no,downscript=no"
                  " -device virtio-net-device,netdev=net,mac=%s",
                  spec->tap.device ?: DRIVER_TAP, spec->tap.mac ?: DRIVER_MAC);
    } else if (spec->network) {
        text_add(&line, " -device virtio-net-device,mac=" DRIVER_MAC);
    }
    if ((spec->snapshot != NULL || spec->saved) && add_monitor(launch, &line, error) < 0)
        return -1;
    strlist_add_split(&launch->words, line.data, ' ');
    if (spec->snapshot == NULL)
        add_kernel(launch);
    return 0;
}

const struct driver qemu_driver = {
    .prepare = prepare, .save = save, .resume = resume, .channel_lasts = true};
