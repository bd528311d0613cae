#include "vm/fork.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "chain/limits.h"
#include "vm/saving.h"
#include "vm/steps.h"

enum {
    NOT_SAVED = 1
};

int forking_open(struct forking *forking, struct error *error)
{
    const struct vm_spec *spec = forking->session->spec;
    forking->layer = -1;
    forking->file_size = limits_take(RLIMIT_FSIZE);
    if (stat(spec->rootfs, &forking->rootfs) < 0 ||
        stat(spec->vmm.program, &forking->program) < 0 ||
        (spec->layer == LAYER_READ &&
         (forking->layer = snapshot_open_part(spec->snapshot, PART_LAYER)) < 0))
        return fail_errno(error, "cannot look at the VM's files");
    return 0;
}

void forking_close(struct forking *forking)
{
    cleanup_close(&forking->layer);
    snap_manifest_free(&forking->manifest);
}

static int check_unchanged(const char *path, const struct stat *then, struct error *error)
{
    struct stat now;
    if (stat(path, &now) == 0 && now.st_ino == then->st_ino && now.st_size == then->st_size &&
        memcmp(&now.st_mtim, &then->st_mtim, sizeof(now.st_mtim)) == 0)
        return 0;
    return fail(error, "%s has changed since the VM started, so no clone could run", path);
}

static int check(const struct forking *forking, const char *target, struct error *error)
{
    const struct vm_spec *spec = forking->session->spec;
    const char *workspace = forking->shares->workspace;
    if (forking->session->is_plain)
        return fail(error, "the VM's fcinit is too old to be saved; remake its kernel with "
                           "rootfsmk, and any snapshot that it came from");
    if (spec->vmm.kind == VMM_FIRECRACKER && forking->file_size < spec->ram)
        return fail(error, "Firecracker cannot write out more memory than --file-size allows");
    if (workspace != NULL && path_below(target, workspace))
        return fail(error, "%s would be copied into the VM; put it outside the workspace", target);
    return check_unchanged(spec->rootfs, &forking->rootfs, error) < 0
               ? -1
               : check_unchanged(spec->vmm.program, &forking->program, error);
}

static int describe(struct forking *forking, struct error *error)
{
    const struct vm_spec *spec = forking->session->spec;
    const struct terms *terms = &forking->holder->terms;
    struct snap_manifest *manifest = &forking->manifest;
    if (manifest->is_fork)
        return 0;
    if (saving_describe(spec, manifest, error) < 0) {
        snap_manifest_free(manifest);
        return -1;
    }
    manifest->is_fork = true;
    manifest->gated = spec->tap.device != NULL || vm_spec_was_online(spec);
    manifest->user = terms->user ? str_copy(terms->user) : NULL;
    manifest->workspace = forking->shares->in_guest ? str_copy(forking->shares->in_guest) : NULL;
    if (spec->snapshot != NULL)
        strlist_add_all(&manifest->read_only, spec->snapshot->manifest.read_only.items);
    strlist_add_all(&manifest->read_only, forking->shares->read_only.items);
    manifest->directory = path_parent(forking->holder->listener.path);
    strlist_add_all(&manifest->words,
                    (char *[]){"--from-hold", forking->holder->listener.path, NULL});
    return 0;
}

static int publish(struct forking *forking, const char *target, int asker, struct error *error)
{
    const struct copy *copy = forking->holder->copy;
    int parts[PARTS_INSIDE];
    memcpy(parts, forking->session->spec->parts, sizeof(parts));
    parts[PART_LAYER] = forking->layer;
    parts[PART_LEDGER] = copy ? copy->ledger : forking->shares->ledger;
    /* Nobody else is to read what the guest's processes know. */
    const mode_t mask = umask(077);
    const int result = saving_publish(target, &forking->manifest, parts, asker, error);
    umask(mask);
    return result;
}

/* Firecracker writes its memory out. The room is taken here, where no limit on the VM counts it. */
static int reserve_memory(const struct vm_spec *spec, int mode)
{
    return spec->vmm.kind == VMM_QEMU
               ? 0
               : fallocate(spec->parts[PART_MEMORY], mode, 0, (off_t)(spec->ram >> 20 << 20));
}

int forking_save(struct forking *forking, const char *target, int asker, struct error *error)
{
    struct session *session = forking->session;
    if (check(forking, target, error) < 0 || describe(forking, error) < 0)
        return NOT_SAVED;
    struct error failure;
    int result = NOT_SAVED;
    session_postpone_signals(session);
    if (reserve_memory(session->spec, 0) < 0) {
        error_set_errno(error, "no room for a copy of the guest's memory");
    } else if (session_save(session, error) < 0) {
        result = -1;
    } else {
        result = publish(forking, target, asker, error) < 0 ? NOT_SAVED : 0;
        if (session_resume(session, &failure) < 0 || step_setup(session, &failure) < 0)
            result = fail(error, "the VM did not go on after it was saved: %s", failure.text);
    }
    reserve_memory(session->spec, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    const int signal = session_allow_signals(session);
    if (signal != 0) {
        forking->holder->signal = signal;
        holder_end(forking->holder);
    }
    return result;
}
