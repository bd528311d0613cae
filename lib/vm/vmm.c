#include "vm/vmm.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"
#include "vm/confine.h"
#include "vm/disk.h"
#include "vm/driver.h"

enum {
    STOP_MS = 5000,
    /* QEMU starts up to 64 for its disks. */
    SPARE_THREADS = 128,
};

static int link_files(const struct launch *launch, struct error *error)
{
    const struct vm_spec *spec = launch->spec;
    AUTO_FREE char *disk = str_format("/proc/self/fd/%d", DRIVER_FD_DISK);
    AUTO_FREE char *initrd = str_format("/proc/self/fd/%d", DRIVER_FD_INITRD);
    const char *const links[][2] = {
        {spec->kernel.elf, DRIVER_KERNEL},
        {spec->kernel.initrd ? spec->kernel.initrd : initrd, DRIVER_INITRD},
        {spec->rootfs, DRIVER_ROOT},
        {disk, DRIVER_DISK},
    };
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (symlinkat(links[i][0], launch->directory, links[i][1]) < 0)
            return fail_errno(error, "cannot prepare the VMM's directory");
    }
    return 0;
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
    execve(chain->words.items[0], chain->words.items, chain->environment.items);
    return fail_errno(error, "cannot execute %s", chain->words.items[0]);
}

static int spawn(struct vmm *vmm, const struct launch *launch, const struct confinement *chain,
                 const struct child *signals, struct error *error)
{
    AUTO_CLOSE int disk = disk_make(launch->spec->disk, error);
    if (disk < 0)
        return -1;
    int console[2];
    if (pipe2(console, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make the console's pipe");
    vmm->console.fd = console[0];
    AUTO_CLOSE int writer = console[1];

    pid_t pid = cgroup_fork(&vmm->cgroup, error);
    if (pid == 0) {
        const int fds[] = {
            -1, writer, writer, disk, launch->spec->kernel.initrd_fd, launch->their_end};
        if (child_enter(signals, error) == 0 && cgroup_enter(&vmm->cgroup, error) == 0)
            become_vmm(chain, launch->directory, fds, error);
        _exit(refuse(error));
    }
    if (pid < 0)
        return -1;
    vmm->pid = pid;
    cgroup_sweep(&vmm->cgroup);
    return 0;
}

/* More than any guest can make its VMM use: these limits are for a VMM that has been taken over. */
static int make_cgroup(struct vmm *vmm, const struct vm_spec *spec, struct error *error)
{
    const uint64_t own_memory = (uint64_t)(spec->vmm.accelerated ? 256 : 512) << 20;
    struct cgroup_limits limits = CGROUP_NO_LIMITS;
    /* The host's page tables and the disk's index grow with the guest. */
    limits.of[CONTROLLER_MEMORY] = (spec->ram + spec->disk) / 64 * 65 + own_memory;
    limits.of[CONTROLLER_PIDS] = spec->vcpus + SPARE_THREADS;
    if (cgroup_create(&vmm->cgroup, &limits, spec->effort, error) < 0)
        return fail_prefix(error, "cannot give the VMM a cgroup");
    vmm->has_cgroup = true;
    return 0;
}

int vmm_start(struct vmm *vmm, const struct vm_spec *spec, const struct child *signals,
              struct error *error)
{
    vmm->console.fd = vmm->doorbell = -1;
    if (make_cgroup(vmm, spec, error) < 0)
        return -1;
    AUTO_FREE char *runs = dirs_runtime("vm", error);
    if (runs == NULL || run_directory_make(runs, &vmm->directory, error) < 0)
        return -1;

    struct launch launch = {spec, vmm->directory.fd, .their_end = -1, .our_end = -1};
    struct confinement chain = {0};
    int result = 0;
    if (link_files(&launch, error) < 0 ||
        (spec->vmm.kind == VMM_QEMU ? qemu_prepare : firecracker_prepare)(&launch, error) < 0 ||
        confinement_make(spec, vmm->directory.path, &launch.words, &chain, error) < 0 ||
        spawn(vmm, &launch, &chain, signals, error) < 0)
        result = -1;
    vmm->doorbell = launch.our_end;
    vmm->must_accept = launch.must_accept;
    cleanup_close(&launch.their_end);
    strlist_free(&launch.words);
    confinement_free(&chain);
    return result;
}

int vmm_connect(struct vmm *vmm, struct error *error)
{
    AUTO_CLOSE int doorbell = fd_take(&vmm->doorbell);
    int fd = vmm->must_accept ? accept4(doorbell, NULL, NULL, SOCK_CLOEXEC) : fd_take(&doorbell);
    if (fd < 0)
        return fail_errno(error, "cannot accept the guest's connection");
    run_directory_remove(&vmm->directory);
    return fd;
}

/* Every process of the chain holds the console, so its end is theirs. */
static bool ends_within(struct vmm *vmm, int milliseconds)
{
    const uint64_t deadline = now_ms() + (uint64_t)milliseconds;
    for (uint64_t now; vmm->console.fd >= 0 && (now = now_ms()) < deadline;) {
        if (poll(&(struct pollfd){vmm->console.fd, POLLIN}, 1, (int)(deadline - now)) > 0)
            console_read(&vmm->console);
    }
    return vmm->console.fd < 0;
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
    }
    cleanup_close(&vmm->console.fd);
    cleanup_close(&vmm->doorbell);
    vmm->console.fd = vmm->doorbell = -1;
    run_directory_remove(&vmm->directory);
    if (vmm->has_cgroup)
        cgroup_remove(&vmm->cgroup);
    vmm->has_cgroup = false;
}
