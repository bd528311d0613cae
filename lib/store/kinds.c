#include "store/kinds.h"

#include <stdlib.h>

#include "store/catalog.h"
#include "store/owner.h"
#include "store/scratch.h"

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define HEX8 HEX4 HEX4
#define HEX16 HEX8 HEX8
#define HEX64 HEX16 HEX16 HEX16 HEX16
#define RUN "run-??????"

/* The advice is `before`, the item's path with `inside`, and `after`; then how to remove it. */
static void advise(struct item *item, const char *before, const char *inside, const char *after)
{
    AUTO_FREE char *path = str_format("%s%s", item->path, inside);
    struct text remark = {0};
    text_add(&remark, before);
    text_add_shell(&remark, path);
    text_addf(&remark, "%s\nto remove: rm -rf ", after);
    text_add_shell(&remark, item->path);
    free(item->remark);
    item->remark = text_take(&remark);
}

static void advise_on_changes(struct item *item)
{
    advise(item, "to apply: run the command in ", "/README", "");
}

static void advise_on_copy(struct item *item)
{
    advise(item, "to apply over any later edits, in its workspace: cordon-changes --upper ",
           "/upper", " --apply --force");
}

static void advise_on_withheld(struct item *item)
{
    advise(item, "to apply: read the files in ", "", ", and copy those that you trust");
}

const struct kind kinds[] = {
    {"scratch", AREA_CACHE, SCRATCH_STORE, HEX8, LEVEL_ALL, .judge = owner_judge,
     .lock = SCRATCH_LOCK, .notes = SCRATCH_VOLUME "," SCRATCH_WORKSPACE "," SCRATCH_LOCK,
     .in_environment = true, .maintain = owner_note},
    {"workspace copies", AREA_CACHE, "copies", RUN, LEVEL_SAFE, .lock = ""},
    {"temporary files", AREA_CACHE, SCRATCH_STORE ",kernels,registry," CATALOG_STORE, RUN,
     LEVEL_SWEEP, .lock = ""},
    {"files of microVMs", AREA_RUNTIME, "vm", RUN, LEVEL_SAFE, .lock = ""},
    {"certificates of runs", AREA_RUNTIME, "trust", RUN, LEVEL_SWEEP, .lock = ""},
    {"kernels", AREA_CACHE, "kernels", HEX16 "-" HEX16, LEVEL_ALL, .lock = "",
     .remark = "a snapshot may name one of these, for fcsnap create --from"},
    {"images", AREA_CACHE, CATALOG_STORE, HEX64, LEVEL_ALL, .judge = catalog_judge_image,
     .lock = ""},
    {"names of images", AREA_CACHE, CATALOG_STORE "/" CATALOG_NAMES, HEX16, LEVEL_ALL,
     .judge = catalog_judge_name},
    {"compiled WebAssembly", AREA_CACHE, "wasi", HEX64 "-wasmtime-*", LEVEL_SAFE},
    {"workspace surveys", AREA_CACHE, "surveys", HEX16 "*", LEVEL_SAFE},
    {"snapshot checks", AREA_CACHE, "checked", HEX16 "*-*-*-*", LEVEL_SAFE},
    /* Even when the file is gone: it may come back, beside an index that a command has written. */
    {"marks of hidden files", AREA_CACHE, "untracked", "*", LEVEL_NEVER,
     .remark = "these keep secrets hidden, and always stay"},
    {"the seed of placeholders", AREA_CACHE, "placeholders", "seed", LEVEL_NEVER},
    {"locks of write-backs", AREA_CACHE, "locks", "workspaces", LEVEL_NEVER},
    {"kept changes", AREA_CHANGES, ".", "kept-*", LEVEL_NEVER, .judge = advise_on_changes},
    {"kept copies", AREA_CACHE, "copies", "kept-*", LEVEL_NEVER, .judge = advise_on_copy},
    {"withheld files", AREA_CACHE, "withheld", "*", LEVEL_NEVER, .judge = advise_on_withheld},
    {"changes on their way", AREA_CHANGES, ".", RUN, LEVEL_NEVER,
     .remark = "the next write-back removes those of a killed run"},
    {0},
};
