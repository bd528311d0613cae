#include "vm/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/notes.h"
#include "base/path.h"
#include "base/program.h"
#include "base/strlist.h"
#include "base/text.h"
#include "vm/arch.h"

#define FIRECRACKER_RELEASES "https://github.com/firecracker-microvm/firecracker/releases"

static int check_kvm(struct error *error)
{
    if (arch_check_virtualization(error) < 0)
        return -1;
    AUTO_CLOSE int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return 0;
    error_set_errno(error, "cannot open /dev/kvm");
    return fail_advise(error, "%s",
                       access("/dev/kvm", F_OK) == 0 ? "join the group kvm" : arch.kvm_advice);
}

/* Relative entries of PATH are passed over: they lead into the workspace. */
static char *find_vmm(enum vmm_kind kind, struct error *error)
{
    const char *program = kind == VMM_QEMU ? arch.qemu_program : "firecracker";
    AUTO_STRLIST struct strlist directories = {0};
    strlist_add_split(&directories, getenv("PATH"), ':');
    vec_each (directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, program);
        struct stat status;
        char *real;
        if (*path == '/' && access(path, X_OK) == 0 && stat(path, &status) == 0 &&
            S_ISREG(status.st_mode) && (real = realpath(path, NULL)) != NULL)
            return real;
    }
    if (kind == VMM_QEMU)
        error_set(error, "%s is not on PATH; install the package %s", program, arch.qemu_package);
    else
        error_set(error, "%s is not on PATH; get it from %s", program, FIRECRACKER_RELEASES);
    return NULL;
}

int vm_host_choose(const char *name, struct vmm_choice *choice, struct error *error)
{
    struct error obstacle;
    *choice = (struct vmm_choice){.accelerated = check_kvm(&obstacle) == 0};
    if (!str_equal(name, "qemu") && choice->accelerated &&
        (choice->program = find_vmm(VMM_FIRECRACKER, &obstacle)) != NULL)
        return 0;
    if (str_equal(name, "firecracker"))
        return fail(error, "cannot use Firecracker: %s, or pass --vmm qemu", obstacle.text);

    if (str_equal(name, "kvm") && !choice->accelerated)
        return fail(
            error,
            "no KVM: %s, or pass --vmm qemu to emulate, which is slow and no hardware boundary",
            obstacle.text);

    choice->kind = VMM_QEMU;
    choice->program = find_vmm(VMM_QEMU, error);
    if (choice->program == NULL && str_equal(name, "kvm"))
        return fail_prefix(error, "no VMM: %s. Or else", obstacle.text);
    if (choice->program == NULL)
        return str_equal(name, "auto") ? fail_prefix(error, "no VMM works: %s", obstacle.text) : -1;
    if (str_equal(name, "auto"))
        report("warning: falling back to QEMU%s: %s",
               choice->accelerated ? "" : "'s emulation, which is no hardware boundary",
               obstacle.text);
    return 0;
}

char *vm_host_kernel(struct error *error)
{
    AUTO_FREE char *config = dirs_config();
    /* The user's own choice, and then what `./bootstrap kernel` installs. */
    static const char *const names[] = {"kernel", "small-kernel"};
    for (size_t i = 0; config != NULL && i < COUNT_OF(names); i++) {
        AUTO_FREE char *chosen = path_join(config, names[i]);
        if (access(chosen, F_OK) == 0)
            return str_copy(chosen);
    }
    const char *shown = config ? config : "~/.config/cordon";
    struct utsname system = {0};
    uname(&system);
    AUTO_FREE char *path = str_format("/boot/vmlinuz-%s", system.release);
    if (access(path, R_OK) == 0)
        return str_copy(path);
    error_set_errno(error, "cannot use this host's kernel %s", path);
    error_advise(
        error,
        "give --kernel a kernel package, or on Debian make one the default: `apt-get download "
        "$(apt-cache depends %s | grep -o 'linux-image-[0-9].*') && "
        "mkdir -p %s && rootfsmk --kernel linux-image-*.deb -o %s/kernel`",
        arch.kernel_package, shown, shown);
    return NULL;
}

static void note(struct vm_finding *finding, const char *subject, char *path)
{
    finding->subject = subject;
    finding->works = path != NULL;
    if (path != NULL)
        error_set(&finding->detail, "%s", path);
    free(path);
}

void vm_host_examine(struct vm_finding findings[VM_FINDINGS])
{
    note(&findings[0], "KVM", check_kvm(&findings[0].detail) == 0 ? str_copy("/dev/kvm") : NULL);
    note(&findings[1], "Firecracker", find_vmm(VMM_FIRECRACKER, &findings[1].detail));
    note(&findings[2], "QEMU", find_vmm(VMM_QEMU, &findings[2].detail));
    note(&findings[3], "guest kernel", vm_host_kernel(&findings[3].detail));
    if (!findings[0].works && findings[1].works) {
        findings[1].works = false;
        error_advise(&findings[1].detail, "it needs KVM");
    }
    if (!findings[0].works && findings[2].works)
        error_advise(&findings[2].detail, "--vmm qemu emulates, which is no hardware boundary");
}
