/*
 * Where changes wait until they have taken effect: a directory that its run holds a lock on.
 *
 * It starts as run-XXXXXX, which a later run removes, and is renamed to kept-... once it has
 * something worth keeping, which no run removes unless it has applied that. It may hold
 *
 *     layer.tar or upper/    the changes
 *     README                 how to apply them
 *     announced              the user has been told
 *     stage                  files on their way to the workspace, or a link to where those are
 */
#pragma once

#include "base/dirs.h"
#include "changes/writer.h"

#define RECORD_LAYER "layer.tar"
#define RECORD_UPPER "upper"
#define RECORD_STAGE "stage"
/* What a stage is called if it has to be in the workspace. */
#define STAGE_PREFIX ".cordon-apply-"

struct record {
    /* Appends to the layer. If the disk fills, the record moves to the next place. */
    struct sink sink;
    struct run_directory directory;
    size_t place;
    bool kept;
    int layer;
    uint64_t size;
    uint64_t size_limit;
    /* The shell line that applies the changes, up to the option that names them. */
    const char *command;
};

struct record record_blank(const char *command, uint64_t size_limit);
/* Makes the directory, and with `with_layer` an empty layer in it. */
MUST_CHECK int record_create(struct record *record, bool with_layer, struct error *error);
/* Takes over the record that a layer or an upper directory is in, if there is one and it is free.
 */
bool record_resume(struct record *record, const char *source);
/* From here on it outlives the run. `item` is RECORD_LAYER or RECORD_UPPER. */
MUST_CHECK int record_keep(struct record *record, const char *item, struct error *error);
/* Tells the user where the changes are, and if it could help how to apply them. They stay there. */
void record_announce(struct record *record, bool worth_retrying);
void record_remove_stage(const struct record *record);
/* Removes it, unless it has been announced. */
void record_end(struct record *record);

/* The directory of each kept record. */
void records_list(struct strlist *paths);
/* Clears up after killed runs, and announces what they kept. */
void records_recover(void);
