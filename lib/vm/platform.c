#include "vm/platform.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/tool.h"
#include "vm/arch.h"

/* With an older Firecracker, a restore can leave vsock dead. */
#define LEAST_FIRECRACKER "1.16.1"

char *platform_cpu(void)
{
    return arch_cpu();
}

char *platform_cpu_bits(void)
{
    return arch_cpu_bits();
}

char *platform_cpu_flags(void)
{
    AUTO_TEXT struct text all = {0};
    struct error unreadable;
    const char *line = file_read(AT_FDCWD, "/proc/cpuinfo", 16 << 20, &all, &unreadable) == 0
                           ? strstr(text_string(&all), arch_cpu_flags_key)
                           : NULL;
    const char *names = line ? strstr(line, ": ") : NULL;
    return names ? str_copy_n(names + 2, strcspn(names + 2, "\n")) : NULL;
}

char *platform_kernel(void)
{
    struct utsname system = {0};
    uname(&system);
    return str_copy(system.release);
}

char *platform_vmm_version(const struct vmm_choice *vmm, struct error *error)
{
    AUTO_TEXT struct text output = {0};
    const struct tool_call call = {.words = (char *[]){vmm->program, "--version", NULL},
                                   .output = &output};
    if (tool_capture(&call, error) < 0)
        return NULL;
    const char *number = strpbrk(text_string(&output), "0123456789");
    if (number == NULL) {
        error_set(error, "%s --version gives no version", vmm->program);
        return NULL;
    }
    AUTO_FREE char *version = str_copy_n(number, strcspn(number, " \n"));
    if (vmm->kind == VMM_QEMU || strverscmp(version, LEAST_FIRECRACKER) >= 0)
        return str_copy(version);
    error_set(error, "snapshots need Firecracker " LEAST_FIRECRACKER " or later, and %s is %s",
              vmm->program, version);
    return NULL;
}
