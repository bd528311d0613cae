/*
 * Making a fork: a snapshot of a held VM, which then goes on. Unlike one of capture.h it has all
 * that the guest has, with the workspace and the memory of its servers.
 */
#pragma once

#include <sys/stat.h>

#include "hold/holder.h"
#include "vm/session.h"
#include "vm/share.h"

struct forking {
    struct session *session;
    struct holder *holder;
    const struct shares *shares;
    /* The layer of the snapshot that the VM came from, which may be replaced meanwhile; or -1. */
    int layer;
    /* The root image and the VMM's program, as they were when the VM started. */
    struct stat rootfs;
    struct stat program;
    /* The VMM's limit on the size of a file. */
    uint64_t file_size;
    /* Filled in at the first fork. */
    struct snap_manifest manifest;
};

/* Call it as the VM starts, with the first three members set. Call forking_close in any case. */
MUST_CHECK int forking_open(struct forking *forking, struct error *error);
void forking_close(struct forking *forking);
/* As `save` in struct held_tier. */
MUST_CHECK int forking_save(struct forking *forking, const char *target, int asker,
                            struct error *error);
