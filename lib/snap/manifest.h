/*
 * What a snapshot says about itself. A snapshot may come from anywhere, so this is hostile input.
 *
 *     cordon snapshot 1
 *     KEY VALUE
 *     file-NAME SIZE TIME DIGEST [PATH]
 *     sum DIGEST
 *
 * In a value, "%" and any byte that is not printable ASCII are %XX. The sum covers all that is
 * before it. A new key must be optional. Any other change to the keys, or to what a saved guest
 * expects, takes a new version.
 */
#pragma once

#include "base/cursor.h"
#include "base/strlist.h"
#include "snap/contents.h"

enum {
    SNAP_VERSION = 1,
    SNAP_MANIFEST_MOST = 8 << 20,
    SNAP_STATE_MOST = 64 << 20,
};

enum snap_part {
    /* In the snapshot's directory. */
    PART_MEMORY,
    PART_STATE,
    /* What the saved guest had written since it booted, packed. Each clone gets a copy. */
    PART_DISK,
    /* What the set-up wrote, if there was one. Clones share it, read-only. */
    PART_LAYER,
    /* Of a fork: the versions of the host's files that its workspace has, as in channel/ledger.h.
     */
    PART_LEDGER,
    PARTS_INSIDE,
    /* Elsewhere, each with its path. */
    PART_ROOTFS = PARTS_INSIDE,
    PART_KERNEL,
    PART_INITRD,
    PART_PROGRAM,
    PART_COUNT
};

extern const char *const snap_part_names[PART_COUNT];

struct snap_file {
    bool present;
    uint64_t size;
    /* Of its last modification, in nanoseconds. */
    uint64_t time;
    struct checksum digest;
    char *path;
};

/* All zeroes is empty. */
struct snap_manifest {
    /* In seconds. */
    uint64_t created;
    /* "firecracker" or "qemu". */
    char *vmm;
    char *vmm_version;
    bool kvm;
    char *cpu;
    /* As in vm/platform.h; NULL in a snapshot that does not record them. */
    char *cpu_bits;
    char *cpu_flags;
    char *host_kernel;
    uint64_t vcpus;
    uint64_t ram;
    uint64_t disk;
    /* The machine has a network device. */
    bool network;
    /* The shell line that ran in the saved guest, or NULL. */
    char *warm;
    /* Who ran it, or NULL for the image's user. */
    char *warm_user;

    /* It was saved from a held VM. The next three are that holder's; each may be NULL or empty. */
    bool is_fork;
    char *user;
    char *workspace;
    struct strlist read_only;

    /* How it was made: where, whether under egressctl, and the words after `fcsnap create OUT`. */
    char *directory;
    bool gated;
    struct strlist words;

    struct snap_file files[PART_COUNT];
    /* Tells one snapshot from another. */
    struct checksum sum;
};

/* Does no I/O. Call snap_manifest_free even after a failure. */
MUST_CHECK int snap_manifest_parse(struct cursor bytes, struct snap_manifest *manifest,
                                   struct error *error);
void snap_manifest_format(const struct snap_manifest *manifest, struct text *text);
/* Adds the last line. */
void snap_manifest_seal(struct text *text);
void snap_manifest_free(struct snap_manifest *manifest);
