/*
 * What a command had to say: its arguments, and the end of its output. A cause is taken for the
 * true one if these name it. They are only searched, and never printed. Does no I/O.
 */
#pragma once

#include "base/text.h"

enum {
    WORDS_KEPT = 16 * 1024
};

/* All zeroes is silence. */
struct words {
    struct text command;
    struct text output;
};

void words_add_argument(struct words *words, const char *argument);
void words_add_output(struct words *words, const char *bytes, size_t length);
void words_free(struct words *words);

/* Whether they have a variable, a program or a number as a whole word. */
bool words_have_name(const struct words *words, const char *name);
/* The same for a host, which is not named by a longer one. */
bool words_have_host(const struct words *words, const char *host);
/* The same for a path, which is not named by one above or below it. */
bool words_have_path(const struct words *words, const char *path);
