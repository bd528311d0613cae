#include "vm/vmm.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/packet.h"
#include "base/path.h"
#include "base/program.h"
#include "base/units.h"
#include "chain/limits.h"
#include "vm/cable.h"
#include "vm/confine.h"
#include "vm/disk.h"
#include "vm/driver.h"
#include "vm/dummy_tap.h"

enum {
    STOP_MS = 5000,
    /* QEMU starts up to 64 for its disks. */
    SPARE_THREADS = 128,
};

static const struct driver *driver_of(const struct vm_spec *spec)
{
    return spec->vmm.kind == VMM_QEMU ? &qemu_driver : &firecracker_driver;
}

static int link_files(const struct launch *launch, struct error *error)
{
    const struct vm_spec *spec = launch->spec;
    const struct snapshot *snapshot = spec->snapshot;
    AUTO_FREE char *layer = snapshot ? path_join(snapshot->path, DRIVER_LAYER) : NULL;
    AUTO_FREE char *memory =
        vm_spec_maps_snapshot(spec) ? path_join(snapshot->path, DRIVER_MEMORY) : NULL;
    const struct {
        const char *name;
        const char *path;
        /* Where there is no path. */
        int fd;
    } links[] = {
        {DRIVER_ROOT, spec->rootfs, -1},
        {DRIVER_KERNEL, spec->kernel.elf, -1},
        {DRIVER_INITRD, spec->kernel.initrd, DRIVER_FD_INITRD},
        {DRIVER_DISK, NULL, DRIVER_FD_DISK},
        {DRIVER_LAYER, layer, DRIVER_FD_LAYER},
        {DRIVER_MEMORY, memory, DRIVER_FD_MEMORY},
    };
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (links[i].path == NULL && (links[i].fd < 0 || launch->fds[links[i].fd] < 0))
            continue;
        AUTO_FREE char *handle = str_format("/proc/self/fd/%d", links[i].fd);
        if (symlinkat(links[i].path ? links[i].path : handle, launch->directory, links[i].name) < 0)
            return fail_errno(error, "cannot prepare the VMM's directory");
    }
    return 0;
}

/* Gives the launch the files that are in memory. */
static int gather_files(struct launch *launch, struct error *error)
{
    const struct vm_spec *spec = launch->spec;
    int *fds = launch->fds;
    const int lent[][2] = {
        {DRIVER_FD_INITRD, spec->kernel.initrd_fd},   {DRIVER_FD_DISK, spec->parts[PART_DISK]},
        {DRIVER_FD_LAYER, spec->parts[PART_LAYER]},   {DRIVER_FD_STATE, spec->parts[PART_STATE]},
        {DRIVER_FD_MEMORY, spec->parts[PART_MEMORY]},
    };
    for (size_t i = 0; i < COUNT_OF(lent); i++) {
        if (lent[i][1] >= 0 && (fds[lent[i][0]] = fcntl(lent[i][1], F_DUPFD_CLOEXEC, 0)) < 0)
            return fail_errno(error, "cannot prepare the VMM's files");
    }
    if (spec->snapshot != NULL && !spec->saved) {
        fds[DRIVER_FD_STATE] = snapshot_copy_part(spec->snapshot, PART_STATE, error);
        if (fds[DRIVER_FD_STATE] >= 0)
            fds[DRIVER_FD_DISK] = snapshot_copy_part(spec->snapshot, PART_DISK, error);
    } else if (fds[DRIVER_FD_DISK] < 0) {
        fds[DRIVER_FD_DISK] = disk_make(spec->disk, error);
    }
    return fds[DRIVER_FD_DISK] < 0 ? -1 : link_files(launch, error);
}

/* Makes fds[N] descriptor N, with /dev/null for -1, and closes all others at exec. */
static int arrange(const int fds[DRIVER_FD_END])
{
    int moved[DRIVER_FD_END];
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int i = 0; i < DRIVER_FD_END; i++) {
        moved[i] = fcntl(fds[i] < 0 ? null : fds[i], F_DUPFD_CLOEXEC, DRIVER_FD_END);
        if (moved[i] < 0)
            return -1;
    }
    for (int i = 0; i < DRIVER_FD_END; i++) {
        if (dup2(moved[i], i) < 0)
            return -1;
    }
    return close_range(DRIVER_FD_END, ~0U, CLOSE_RANGE_CLOEXEC);
}

/* Firecracker makes its stdin raw and non-blocking, so it never gets the caller's. */
static int become_vmm(const struct confinement *chain, int directory, const int fds[DRIVER_FD_END],
                      struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || fchdir(directory) < 0 || arrange(fds) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}) < 0 || signal(SIGTERM, SIG_DFL) == SIG_ERR ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return fail_errno(error, "cannot prepare the VMM's process");
    return confinement_enter(chain, error);
}

static int spawn(struct vmm *vmm, struct launch *launch, const struct confinement *chain,
                 const struct child *signals, struct error *error)
{
    int console[2];
    if (pipe2(console, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make the console's pipe");
    vmm->console.fd = console[0];
    AUTO_CLOSE int writer = console[1];
    int line[2] = {-1, -1};
    if (launch->spec->is_pooled && packet_pair(line, false, error) < 0)
        return -1;
    AUTO_CLOSE int ours = line[0];
    AUTO_CLOSE int theirs = line[1];

    pid_t pid = cgroup_fork(&vmm->cgroup, error);
    if (pid == 0) {
        launch->fds[STDOUT_FILENO] = launch->fds[STDERR_FILENO] = writer;
        if (cgroup_enter(&vmm->cgroup, error) == 0 &&
            (!vm_spec_needs_dummy_tap(launch->spec) || dummy_tap_enter(theirs, error) == 0) &&
            child_enter(signals, error) == 0)
            become_vmm(chain, launch->directory, launch->fds, error);
        _exit(refuse(error));
    }
    if (pid < 0)
        return -1;
    vmm->pid = pid;
    cgroup_sweep(&vmm->cgroup);
    cleanup_close(&(int){fd_take(&theirs)});
    if (ours >= 0)
        vmm->cable = cable_receive(ours);
    return 0;
}

/* More than any guest can make its VMM use: these limits are for a VMM that has been taken over. */
static int make_cgroup(struct vmm *vmm, const struct vm_spec *spec, struct error *error)
{
    const uint64_t own_memory = (uint64_t)(spec->vmm.accelerated ? 256 : 512) << 20;
    struct cgroup_limits limits = CGROUP_NO_LIMITS;
    uint64_t guest = spec->ram * (spec->saved ? 2 : 1) + spec->disk;
    struct stat layer;
    if (spec->layer == LAYER_WRITTEN && fstat(spec->parts[PART_LAYER], &layer) == 0)
        guest += (uint64_t)layer.st_size;
    /* The host's page tables and the disk's index grow with the guest. */
    limits.of[CONTROLLER_MEMORY] = guest / 64 * 65 + own_memory;
    limits.of[CONTROLLER_PIDS] = spec->vcpus + SPARE_THREADS;
    if (cgroup_create(&vmm->cgroup, &limits, spec->effort, error) < 0)
        return fail_prefix(error, "cannot give the VMM a cgroup");
    vmm->has_cgroup = true;
    return 0;
}

void vmm_init(struct vmm *vmm)
{
    vmm->pool = vmm->console.fd = vmm->guest_socket = vmm->cable = -1;
    vmm->monitor = MONITOR_CLOSED;
}

/* The caller's limits then bind the clone as they would one that it had restored. */
static int adopt(struct vmm *vmm, const struct vm_spec *spec, struct error *error)
{
    AUTO_TEXT struct text members = {0};
    if (read_all(spec->lease.members, 1 << 16, &members) < 0 || members.length == 0)
        return fail(error, "the pool's clone has no cgroup");
    if (make_cgroup(vmm, spec, error) < 0)
        return -1;
    for (char *next = members.data; *next != '\0' && *next != '\n'; next += *next == '\n') {
        const pid_t pid = (pid_t)strtol(next, &next, 10);
        if (pid <= 0 || cgroup_adopt(&vmm->cgroup, pid, error) < 0 ||
            limits_impose_on(pid, error) < 0)
            return -1;
    }
    return 0;
}

/* Whatever stands in the way, a restore will either get round it or name it. */
static bool take_clone(struct vmm *vmm, struct vm_spec *spec)
{
    struct error ignored;
    struct lease *lease = &spec->lease;
    const bool is_limited = cgroup_is_in_run() || limits_are_deferred();
    if ((is_limited && adopt(vmm, spec, &ignored) < 0) ||
        (spec->tap.device != NULL && !lease_plug(lease, spec->tap.device))) {
        lease_close(lease);
        return false;
    }
    vmm->pool = fd_take(&lease->line);
    vmm->guest_socket = fd_take(&lease->channel);
    vmm->console.fd = fd_take(&lease->console);
    vmm->said_hello = true;
    return true;
}

int vmm_start(struct vmm *vmm, struct vm_spec *spec, const struct child *signals,
              struct error *error)
{
    if (spec->lease.line >= 0 && take_clone(vmm, spec))
        return 0;
    if (!vmm->has_cgroup && make_cgroup(vmm, spec, error) < 0)
        return -1;
    AUTO_FREE char *runs = dirs_runtime("vm", error);
    if (runs == NULL || run_directory_make(runs, &vmm->directory, error) < 0)
        return -1;

    const struct driver *driver = driver_of(spec);
    struct launch launch = {
        .spec = spec, .directory = vmm->directory.fd, .monitor = &vmm->monitor, .our_end = -1};
    memset(launch.fds, -1, sizeof(launch.fds));
    struct confinement chain = {0};
    int result = 0;
    if (gather_files(&launch, error) < 0 || driver->prepare(&launch, error) < 0 ||
        confinement_make(spec, vmm->directory.path, &launch.words, &chain, error) < 0 ||
        spawn(vmm, &launch, &chain, signals, error) < 0)
        result = -1;
    vmm->guest_socket = launch.our_end;
    vmm->must_accept = launch.must_accept;
    vmm->said_hello = spec->snapshot != NULL && driver->channel_lasts;
    for (size_t i = 0; i < COUNT_OF(launch.fds); i++)
        cleanup_close(&launch.fds[i]);
    strlist_free(&launch.words);
    confinement_free(&chain);
    return result;
}

int vmm_connect(struct vmm *vmm, const struct vm_spec *spec, struct error *error)
{
    const int fd = vmm->must_accept ? accept4(vmm->guest_socket, NULL, NULL, SOCK_CLOEXEC)
                                    : fd_take(&vmm->guest_socket);
    if (fd < 0)
        return fail_errno(error, "cannot accept the guest's connection");
    if (vmm->must_accept && spec->goes_on)
        return fd;
    cleanup_close(&(int){fd_take(&vmm->guest_socket)});
    run_directory_remove(&vmm->directory);
    return fd;
}

int vmm_save(struct vmm *vmm, const struct vm_spec *spec, struct error *error)
{
    return driver_of(spec)->save(&vmm->monitor, spec, error);
}

bool vmm_resume(struct vmm *vmm, const struct vm_spec *spec)
{
    driver_of(spec)->resume(&vmm->monitor);
    return driver_of(spec)->channel_lasts;
}

/* Every process of the VMM's chain holds the console's pipe, so that closes when all have ended. */
static bool ends_within(struct vmm *vmm, int milliseconds)
{
    const uint64_t deadline = now_ms() + (uint64_t)milliseconds;
    AUTO_WATCH struct watch watch = {0};
    watch_add(&watch, vmm->console.fd, POLLIN);
    watch_until(&watch, deadline);
    while (vmm->console.fd >= 0 && now_ms() < deadline) {
        watch_wait(&watch, -1);
        if (watch_ready(&watch, vmm->console.fd, POLLIN))
            console_read(&vmm->console);
    }
    return vmm->console.fd < 0;
}

static void note_usage(struct vmm *vmm)
{
    vmm->has_usage = events_fd() >= 0;
    if (vmm->has_usage)
        vmm->usage = cgroup_usage(&vmm->cgroup);
}

void vmm_stop(struct vmm *vmm, int patience_ms)
{
    if (vmm->pid > 0) {
        /* SIGTERM travels down the chain, and lets each link tidy up. */
        if (!ends_within(vmm, patience_ms))
            kill(vmm->pid, SIGTERM);
        ends_within(vmm, STOP_MS);
        kill(vmm->pid, SIGKILL);
        waitpid(vmm->pid, NULL, 0);
        ends_within(vmm, STOP_MS);
        vmm->pid = 0;
    } else {
        ends_within(vmm, patience_ms);
    }
    monitor_close(&vmm->monitor);
    cleanup_close(&vmm->pool);
    cleanup_close(&vmm->cable);
    cleanup_close(&vmm->console.fd);
    cleanup_close(&vmm->guest_socket);
    run_directory_remove(&vmm->directory);
    if (vmm->has_cgroup) {
        note_usage(vmm);
        cgroup_remove(&vmm->cgroup);
    }
    vmm->has_cgroup = false;
}

/* The kernel can take longer to dismantle a VM than to restore one. */
void vmm_abandon(struct vmm *vmm)
{
    /* If this process moved into a leaf to make room for the cgroup, only it can move back. */
    const pid_t waiter = vmm->pid > 0 && !vmm->cgroup.home.vacated ? fork() : -1;
    if (waiter == 0) {
        close_range(STDIN_FILENO, STDERR_FILENO, 0);
        ends_within(vmm, 2 * STOP_MS);
        cgroup_remove(&vmm->cgroup);
        _exit(0);
    }
    if (waiter > 0) {
        note_usage(vmm);
        kill(vmm->pid, SIGKILL);
        vmm->pid = 0;
        vmm->has_cgroup = false;
    }
    vmm_stop(vmm, 0);
}
