#include "vm/confine.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/loader.h"
#include "base/path.h"
#include "base/program.h"
#include "chain/limits.h"
#include "confine/landlock.h"
#include "vm/driver.h"

#define SHIM "qemu-shim.so"

static void grant(struct strlist *words, const char *flag, const char *path)
{
    if (path != NULL)
        strlist_adopt(words, str_format("--%s=%s", flag, path));
}

/* A program in PREFIX/bin may keep its libraries and firmware beside that. */
static void grant_libraries(struct strlist *words, const char *program)
{
    AUTO_FREE char *prefix = str_copy(program);
    path_up(prefix);
    path_up(prefix);
    strlist_add(words, "--policy=base");
    strlist_adopt(words, str_format("--rox=-%s/lib", prefix));
    strlist_adopt(words, str_format("--ro=-%s/share", prefix));
}

static bool has_tap(const struct vm_spec *spec)
{
    return spec->tap.device != NULL || vm_spec_needs_dummy_tap(spec);
}

/* See qemu-shim.c. The link is in the VMM's directory, because LD_PRELOAD splits at spaces. */
static int add_shim(const char *directory, struct strlist *grants, struct error *error)
{
    AUTO_FREE char *found = program_find(SHIM, error);
    if (found == NULL)
        return -1;
    AUTO_FREE char *shim = realpath(found, NULL);
    AUTO_FREE char *link = path_join(directory, SHIM);
    if (shim == NULL || symlink(shim, link) < 0)
        return fail_errno(error, "cannot prepare the VMM's directory");
    grant(grants, "rox", shim);
    return 0;
}

static void list_grants(const struct vm_spec *spec, const char *directory, struct strlist *words)
{
    grant(words, "rox", spec->vmm.program);
    if (loader_is_needed(spec->vmm.program))
        grant_libraries(words, spec->vmm.program);
    grant(words, "ro", spec->rootfs);
    grant(words, "ro", spec->kernel.elf);
    grant(words, "ro", spec->kernel.initrd);
    if (spec->snapshot != NULL) {
        strlist_adopt(words, str_format("--ro=%s/" DRIVER_MEMORY, spec->snapshot->path));
        if (spec->layer != LAYER_NONE)
            strlist_adopt(words, str_format("--ro=%s/" DRIVER_LAYER, spec->snapshot->path));
    }
    grant(words, "ro", "/proc");
    grant(words, "rw", spec->vmm.accelerated ? "/dev/kvm" : NULL);
    grant(words, "rw", has_tap(spec) ? "/dev/net/tun" : NULL);
    grant(words, "rw", directory);
    grant(words, "unix", directory);
}

static int add_link(struct strlist *words, const char *name, struct error *error)
{
    char *path = program_find(name, error);
    if (path == NULL)
        return fail_prefix(error, "cannot confine the VMM");
    strlist_adopt(words, path);
    return 0;
}

/* The chain's own messages go to the console, where a warning would not be seen. */
static int excuse_landlock(const struct vm_spec *spec, struct strlist *words, struct error *error)
{
    if (landlock_abi() > 0)
        return 0;
    error_set(error, "cannot confine the VMM with Landlock: this kernel has it switched off");
    strlist_add(words, "--best-effort=landlock");
    return best_effort_excuse(spec->effort, "landlock", error);
}

int confinement_make(const struct vm_spec *spec, const char *directory,
                     const struct strlist *arguments, struct confinement *chain,
                     struct error *error)
{
    AUTO_STRLIST struct strlist grants = {0};
    list_grants(spec, directory, &grants);
    struct strlist *words = &chain->words;
    const bool preloads = vm_spec_maps_snapshot(spec) && spec->vmm.kind == VMM_QEMU;
    if ((preloads && add_shim(directory, &grants, error) < 0) ||
        add_link(words, "nswrap", error) < 0)
        return -1;
    strlist_add_all(words, grants.items);
    if (has_tap(spec))
        strlist_add(words, "--share-network");
    grant(words, "env", preloads ? "LD_PRELOAD=./" SHIM : NULL);
    if (add_link(words, "llwrap", error) < 0 || excuse_landlock(spec, words, error) < 0)
        return -1;
    for (int fd = DRIVER_FD_DISK; fd < DRIVER_FD_END; fd++)
        strlist_adopt(words, str_format("--keep-fd=%d", fd));
    if (add_link(words, "scwrap", error) < 0)
        return -1;
    /* Neither gets IP sockets, and only Firecracker has a use for Unix ones. */
    if (spec->vmm.kind == VMM_QEMU)
        strlist_add(words, "--deny=socket");
    strlist_add(words, spec->vmm.program);
    strlist_add_all(words, arguments->items);
    return 0;
}

int confinement_enter(const struct confinement *chain, struct error *error)
{
    if (limits_impose(error) < 0)
        return -1;
    if (clearenv() != 0)
        out_of_memory();
    variable_set("LANG", "C");
    /* No notes go along: they are about the guest, and not about its VMM. */
    execv(chain->words.items[0], chain->words.items);
    return fail_errno(error, "cannot execute %s", chain->words.items[0]);
}

void confinement_free(struct confinement *chain)
{
    strlist_free(&chain->words);
}
