/*
 * The steps of which writing back consists. Each is atomic, can be taken back, and tells from the
 * files alone whether it has been taken. So a list of them can be finished or undone after a kill.
 *
 * Nothing is deleted: what a step replaces or removes goes to the stage, where it is compared with
 * what the plan saw.
 */
#pragma once

#include "base/text.h"
#include "channel/ledger.h"

/* Journals hold these numbers. */
enum step_kind {
    /* For a directory. */
    STEP_MODE,
    STEP_MKDIR,
    STEP_RMDIR,
    /* From the workspace to a slot of the stage, the other way, and both at once. */
    STEP_TAKE,
    STEP_ADD,
    STEP_SWAP,
    /* A configuration file, in place and under git's lock. */
    STEP_REWRITE,
    /* A swap of git's index, under git's lock. Its marks are digests, which a refresh keeps. */
    STEP_SWAP_INDEX,
};

struct step_facts {
    uint32_t kind;
    uint32_t slot;
    uint32_t old_mode;
    uint32_t new_mode;
    /* As from step_mark. An old one of 0 is any file. */
    uint64_t old_mark;
    uint64_t new_mark;
};

struct change;

struct apply_step {
    struct step_facts facts;
    /* From the workspace down. */
    char *path;
    struct text old_text;
    struct text new_text;
    /* NULL for a step from a journal. */
    struct change *change;
};

typedef VEC(struct apply_step) apply_steps;

void apply_steps_free(apply_steps *steps);
#define AUTO_APPLY_STEPS __attribute__((cleanup(apply_steps_free)))

/* Set `workspace` and `stage`, and leave the rest zero. */
struct stepper {
    int workspace;
    int stage;
    /* Some steps may have been taken by a run that was killed. */
    bool resumes;
    /* How many files stayed as they were in undoing, because the host had changed them. */
    size_t left;
    /* The directory of the last step. */
    char *parent_path;
    int parent;
};

void stepper_close(struct stepper *stepper);
#define AUTO_STEPPER __attribute__((cleanup(stepper_close)))

enum {
    STEP_CONFLICT = 1
};

/* These give 0, or -1 with errno set; the first may also give STEP_CONFLICT. */
MUST_CHECK int step_take(struct stepper *stepper, const struct apply_step *step);
MUST_CHECK int step_undo(struct stepper *stepper, const struct apply_step *step);
/* Undoing moves a file's change time. If the old version is back, this adds its new stamp. */
void step_note_restored(struct stepper *stepper, const struct apply_step *step,
                        struct text *records);

/* Tells versions of a file apart, by what a rename leaves alone. */
uint64_t step_mark(const struct stamp *stamp);

struct stage_name {
    char text[24];
};

struct stage_name stage_name(size_t slot);
