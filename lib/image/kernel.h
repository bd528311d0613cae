/* From a distribution's kernel to the vmlinux and initrd that a VMM boots. */
#pragma once

#include "base/deputy.h"
#include "image/modules.h"

struct kernel {
    struct text vmlinux;
    char *release;
    bool was_compressed;
    struct modules modules;
};

void kernel_init(struct kernel *kernel);
void kernel_free(struct kernel *kernel);
#define AUTO_KERNEL __attribute__((cleanup(kernel_free)))

/* Reads a Debian package, a vmlinuz or a vmlinux, without any I/O. */
MUST_CHECK int kernel_parse(struct kernel *kernel, const void *bytes, size_t length,
                            struct error *error);
/* The same from a file, with the modules too. `modules` may be NULL, for /lib/modules/RELEASE. */
MUST_CHECK int kernel_load(struct kernel *kernel, const char *path, const char *modules,
                           struct error *error);

/* A directory that becomes the output when it is complete. These are in initrd.c. */
struct kernel_draft {
    const char *directory;
    char *path;
    struct deputy publisher;
};

/* The caller may then confine itself, and needs to write only in draft->path. */
MUST_CHECK int kernel_draft_open(struct kernel_draft *draft, const char *directory,
                                 struct error *error);
/* Makes the draft's directory, or replaces an earlier one. */
MUST_CHECK int kernel_save(const struct kernel *kernel, const char *init,
                           const struct kernel_draft *draft, struct error *error);
void kernel_draft_close(struct kernel_draft *draft);
#define AUTO_KERNEL_DRAFT __attribute__((cleanup(kernel_draft_close)))
