/* QEMU's microvm machine, which like Firecracker has virtio-mmio and no PCI. */
#include <inttypes.h>
#include <sys/socket.h>
#include <time.h>
#include <x86intrin.h>

#include "vm/driver.h"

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

static void add_kernel(struct launch *launch)
{
    AUTO_FREE char *common = driver_kernel_arguments(launch->spec, "serial");
    strlist_add_split(&launch->words, "-kernel " DRIVER_KERNEL " -initrd " DRIVER_INITRD " -append",
                      ' ');
    if (launch->spec->vmm.accelerated) {
        strlist_adopt(&launch->words, str_format("reboot=t %s", common));
        return;
    }
    /* Emulation does not speculate, and reuses translated code only at the same address. */
    strlist_adopt(&launch->words,
                  str_format("reboot=t %s tsc_early_khz=%" PRIu64 " tsc=reliable no_timer_check "
                             "mitigations=off norandmaps init_on_alloc=0",
                             common, counter_khz()));
}

int qemu_prepare(struct launch *launch, struct error *error)
{
    const struct vm_spec *spec = launch->spec;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a channel to the guest");
    launch->our_end = ends[0];
    launch->their_end = ends[1];

    AUTO_TEXT struct text line = {0};
    text_addf(&line,
              "-M microvm,acpi=on,rtc=on,pit=on,pic=on %s -smp %u -m %" PRIu64
              " -nodefaults -no-user-config -display none -no-reboot -serial stdio"
              " -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny"
              " -global virtio-mmio.force-legacy=false"
              " -drive if=none,id=root,format=raw,readonly=on,file.locking=off,file=" DRIVER_ROOT
              " -drive if=none,id=disk,format=raw,cache=unsafe,file.locking=off,file=" DRIVER_DISK
              " -device virtio-blk-device,drive=root -device virtio-blk-device,drive=disk"
              " -device virtio-serial-device,max_ports=2 -chardev socket,id=channel,fd=%d"
              " -device virtserialport,chardev=channel,nr=1",
              spec->vmm.accelerated ? "-accel kvm -cpu host"
                                    : "-accel tcg,tb-size=256 -cpu max,la57=off",
              spec->vcpus, spec->ram >> 20, DRIVER_FD_CHANNEL);
    if (spec->tap.device != NULL) {
        text_addf(&line,
                  " -netdev tap,id=net,ifname=%s,script=no,downscript=no"
                  " -device virtio-net-device,netdev=net,mac=%s",
                  spec->tap.device, spec->tap.mac);
    }
    strlist_add_split(&launch->words, line.data, ' ');
    add_kernel(launch);
    return 0;
}
