/*
 * Picks the modules that a guest needs from a kernel's files, which are offered one at a time
 * because a package can only be read in order. What a module depends on is known once it has been
 * seen, so the files are offered again until nothing new is wanted.
 */
#pragma once

#include "base/strlist.h"
#include "layer/stream.h"

struct module {
    /* With "_" for "-", as the kernel names it. */
    char *name;
    /* Decompressed. Empty until it has been found. */
    struct text contents;
    bool ordered;
};

struct modules {
    VEC(struct module) wanted;
    /* Something was added to that since modules_want_more was last called. */
    bool grew;
    /* The contents of modules.builtin. */
    struct text built_in;
    /* Indexes into `wanted`, in the order of loading. */
    VEC(size_t) order;
};

void modules_init(struct modules *modules);
void modules_free(struct modules *modules);
#define AUTO_MODULES __attribute__((cleanup(modules_free)))

/* Whether the files need offering, for the first time or again. */
bool modules_want_more(struct modules *modules);
bool modules_want(const struct modules *modules, const char *path);
/* Takes a file that modules_want has asked for. */
MUST_CHECK int modules_take(struct modules *modules, const char *path, struct stream *file,
                            struct error *error);
/* Offers every file below a directory, as often as needed. */
MUST_CHECK int modules_search(struct modules *modules, const char *directory, struct error *error);
/* Works out the order, and checks that the modules are complete and belong to this release. */
MUST_CHECK int modules_order(struct modules *modules, const char *release, struct error *error);
