/*
 * What a program tells the one that it executes.
 *
 * The notes are a table in each program's memory. It starts as what the program before handed over
 * directly, through base/handoff.h, and goes on only where notes_hand_on is called. So neither the
 * caller's environment nor any program in between can add to it, and the command sees none of it.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"

/* Sets a note, or removes it if the value is NULL. */
void note_set(const char *name, const char *value);
/* NULL if there is none. The value lasts until the note is next set. */
const char *note_get(const char *name);
/* A note without a value. */
void note_mark(const char *name);
bool note_has(const char *name);
/* A note of any bytes. This takes them from the text. */
void note_set_bytes(const char *name, struct text *bytes);
const struct text *note_get_bytes(const char *name);
/* A note of any number of strings. */
void note_set_list(const char *name, const struct strlist *items);
void note_get_list(const char *name, struct strlist *items);
/* A note of a descriptor, which stays open only where the notes go. Without one these give -1. */
void note_set_fd(const char *name, int fd);
int note_get_fd(const char *name);
/* Also removes the note. */
int note_take_fd(const char *name);
/* Adds the names of the notes that start with `prefix`. */
void notes_list(const char *prefix, struct strlist *names);

/* Takes the notes of the program before. program_start calls it. */
MUST_CHECK int notes_begin(struct error *error);
/* Leaves the notes for the program that this process is about to execute. */
MUST_CHECK int notes_hand_on(struct error *error);
void notes_forget(void);
