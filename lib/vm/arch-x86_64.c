#include "vm/arch.h"

#include <cpuid.h>
#include <inttypes.h>
#include <time.h>
#include <x86intrin.h>

#include "base/json.h"

#define BOARD "-M microvm,acpi=on,rtc=on,pit=on,pic=on"

const struct arch arch = {
    .qemu_program = "qemu-system-x86_64",
    .qemu_package = "qemu-system-x86",
    .kernel_package = "linux-image-cloud-amd64",
    .kvm_advice = "load kvm_intel or kvm_amd",
    .qemu_accelerated = BOARD " -accel kvm -cpu host,vmx=off,svm=off",
    .qemu_emulated = BOARD " -accel tcg,tb-size=256 -cpu max,la57=off,vmx=off,svm=off",
    .boots_elf = true,
};

const char arch_cpu_flags_key[] = "\nflags";

/* A /dev/kvm without the processor's help (PVM) opens and makes VMs, but runs no stock kernel. */
int arch_check_virtualization(struct error *error)
{
    enum {
        INTEL_VMX = 1 << 5,
        AMD_SVM = 1 << 2
    };
    unsigned unused;
    unsigned features;
    if ((__get_cpuid(1, &unused, &unused, &features, &unused) && (features & INTEL_VMX)) ||
        (__get_cpuid(0x80000001, &unused, &unused, &features, &unused) && (features & AMD_SVM)))
        return 0;
    return fail(error, "this processor offers neither VT-x nor AMD-V; enable it in the "
                       "firmware, or enable nested virtualization");
}

/* The counter and the time in nanoseconds, from the quickest of a few tries. */
static void sample(uint64_t *ticks, uint64_t *time)
{
    uint64_t best = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        struct timespec now;
        uint64_t before = __rdtsc();
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        uint64_t took = __rdtsc() - before;
        if (took < best) {
            best = took;
            *ticks = before + took / 2;
            *time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
        }
    }
}

/* An emulated guest reads the host's counter, and can hang trying to find its rate by itself. */
static uint64_t counter_khz(void)
{
    uint64_t ticks[2] = {0};
    uint64_t time[2] = {0};
    sample(&ticks[0], &time[0]);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    sample(&ticks[1], &time[1]);
    return (uint64_t)(1e6 * (double)(ticks[1] - ticks[0]) / (double)(time[1] - time[0]));
}

void arch_add_kernel_arguments(struct text *line, const struct vmm_choice *vmm)
{
    text_addf(line, "console=ttyS0 reboot=%c i8042.noaux i8042.nomux i8042.dumbkbd ",
              vmm->kind == VMM_QEMU ? 't' : 'k');
    if (!vmm->accelerated)
        text_addf(line, "tsc_early_khz=%" PRIu64 " tsc=reliable no_timer_check ", counter_khz());
}

/* Clears a bit of ECX. In the bitmap, which ends with bit 0, each "x" leaves one as it is. */
static void hide_feature(struct text *json, const char *leaf, const char *bitmap)
{
    json_begin_object(json, NULL);
    json_add_string(json, "leaf", leaf);
    json_add_string(json, "subleaf", "0x0");
    json_add_number(json, "flags", 0);
    json_begin_array(json, "modifiers");
    json_begin_object(json, NULL);
    json_add_string(json, "register", "ecx");
    json_add_string(json, "bitmap", bitmap);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

/* Without VMX and SVM in its CPUID, KVM keeps a guest out of its code for nested machines. */
void arch_add_firecracker_processor(struct text *json)
{
    json_begin_object(json, "cpu-config");
    json_begin_array(json, "cpuid_modifiers");
    hide_feature(json, "0x1", "0b0xxxxx");
    hide_feature(json, "0x80000001", "0b0xx");
    json_end_array(json);
    json_end_object(json);
}

char *arch_cpu(void)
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

char *arch_cpu_bits(void)
{
    unsigned basic[4] = {0}, structured[4] = {0}, state[4] = {0}, extended[4] = {0};
    __get_cpuid(1, &basic[0], &basic[1], &basic[2], &basic[3]);
    __get_cpuid_count(7, 0, &structured[0], &structured[1], &structured[2], &structured[3]);
    __get_cpuid_count(0xd, 1, &state[0], &state[1], &state[2], &state[3]);
    __get_cpuid(0x80000001, &extended[0], &extended[1], &extended[2], &extended[3]);
    return str_format("%x-%x-%x-%x-%x-%x-%x-%x", basic[2], basic[3], structured[1], structured[2],
                      structured[3], state[0], extended[2], extended[3]);
}
