/*
 * Where changes wait until they have taken effect: a directory that its run holds a lock on.
 *
 * It starts as run-XXXXXX, which a later run removes, and is renamed to kept-... once it has
 * something worth keeping, which no run removes unless it has applied that. It may hold
 *
 *     layer.tar or upper/    the changes
 *     README                 how to apply them
 *     baseline.1             the versions that they were made from, as in channel/ledger.h
 *     journal.1              the steps of a write-back that is under way
 *     announced              the user has been told
 *     stage                  files on their way to the workspace, or a link to where those are
 */
#pragma once

#include "base/dirs.h"
#include "changes/stores.h"
#include "changes/writer.h"

#define RECORD_LAYER "layer.tar"
#define RECORD_UPPER "upper"
#define RECORD_STAGE "stage"
#define RECORD_BASELINE "baseline.1"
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
    /* The shell line that applies the changes, up to the option that names them; or NULL. */
    const char *command;
};

struct record record_blank(const char *command, uint64_t size_limit);
/* Makes the directory, and with `with_layer` an empty layer in it. */
MUST_CHECK int record_create(struct record *record, bool with_layer, struct error *error);
/* Takes over the record that holds a layer or an upper directory, unless a run has it. */
bool record_resume(struct record *record, const char *source);
/* From here on it outlives the run. `item` is RECORD_LAYER or RECORD_UPPER. */
MUST_CHECK int record_keep(struct record *record, const char *item, struct error *error);
/* Tells the user where the changes are, and if it could help how to apply them. They stay there. */
void record_announce(struct record *record, bool worth_retrying);
/* The same for a layer that is not the command's. `lead` starts the sentence. */
void record_announce_as(struct record *record, const char *lead);
/* Removes the staged files, unless a journal still needs them. */
void record_remove_stage(const struct record *record);
/* Unlocks the record, and leaves it on the disk. */
void record_release(struct record *record);
/* Removes the record. After record_announce or record_release it does nothing. */
void record_end(struct record *record);

/* The directory of each kept record. */
void records_list(struct strlist *paths);
/* Removes what killed runs had staged, which may be in any workspace. */
void records_remove_stages(void);
/* Announces what killed runs kept. */
void records_recover(void);
