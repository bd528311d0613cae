#include "vm/platform.h"

#include <cpuid.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/tool.h"

/* With an older Firecracker, a restore can leave vsock dead. */
#define LEAST_FIRECRACKER "1.16.1"

char *platform_cpu(void)
{
    unsigned vendor[4] = {0};
    unsigned name[13] = {0};
    unsigned signature;
    unsigned unused[3];
    __cpuid(0, unused[0], vendor[0], vendor[2], vendor[1]);
    __cpuid(1, signature, unused[0], unused[1], unused[2]);
    for (size_t i = 0; i < 3; i++)
        __cpuid(0x80000002 + i, name[4 * i], name[4 * i + 1], name[4 * i + 2], name[4 * i + 3]);
    return str_format("%s (%s %x)", str_trim((char *)name), (char *)vendor, signature);
}

char *platform_cpu_bits(void)
{
    unsigned basic[4] = {0}, structured[4] = {0}, state[4] = {0}, extended[4] = {0};
    __get_cpuid(1, &basic[0], &basic[1], &basic[2], &basic[3]);
    __get_cpuid_count(7, 0, &structured[0], &structured[1], &structured[2], &structured[3]);
    __get_cpuid_count(0xd, 1, &state[0], &state[1], &state[2], &state[3]);
    __get_cpuid(0x80000001, &extended[0], &extended[1], &extended[2], &extended[3]);
    return str_format("%x-%x-%x-%x-%x-%x-%x-%x", basic[2], basic[3], structured[1], structured[2],
                      structured[3], state[0], extended[2], extended[3]);
}

char *platform_cpu_flags(void)
{
    AUTO_TEXT struct text all = {0};
    struct error unreadable;
    const char *line = file_read(AT_FDCWD, "/proc/cpuinfo", 16 << 20, &all, &unreadable) == 0
                           ? strstr(text_string(&all), "\nflags")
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
