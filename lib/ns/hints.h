/*
 * What a command ran into. Process 1 collects evidence that costs allowed work
 * nothing, and names it if the command fails.
 */
#pragma once

#include "ns/covers.h"
#include "ns/intercept.h"

struct hints {
    /* The owner sets these. */
    bool is_wanted;
    /* The command has a network of its own, with no gate. */
    bool is_cut_off;
    /* A bit for each of telling_calls that process 1 refuses. */
    unsigned refused;

    /* Bits like those, for the calls that were made; and for the package caches written to. */
    unsigned called;
    unsigned caches;
    /* The last path that it could not write, in the project or beside it; or NULL. */
    char *unwritten;
    /* What root in an image was refused. */
    uid_t second_user;
    bool wants_device;
    /* An inotify descriptor, or 0, and the hidden file of each of its watches. */
    int openings;
    struct strlist hidden;
};

/* Those of telling_calls that the plan's filter would refuse with EPERM. */
unsigned hints_calls_to_refuse(const struct plan *plan);
/* Tells scwrap to leave those calls to process 1. */
void hints_hand_on(unsigned refused);

/* Once the covers are laid. */
void hints_watch(struct hints *hints, const struct covers *covers);
/* Notes a call. Gives true if that is to be refused. */
bool hints_hear(struct hints *hints, const struct view *view, const struct write_call *call);
/* Adds a line for each thing found, with the flag that allows it. */
void hints_collect(struct hints *hints, const struct view *view, struct strlist *lines);
/* These are said after a success too, since installers go on without them. */
void hints_collect_for_root(const struct hints *hints, struct strlist *lines);
