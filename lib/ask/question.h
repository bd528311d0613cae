/* One question to the user, on a terminal that the command can neither read nor write meanwhile. */
#pragma once

#include <termios.h>

#include "gateway/talk.h"

enum {
    /* For the user to answer. */
    QUESTION_MS = 60000
};

/* All zeroes is none. */
struct question {
    /* The line of a policy that would allow it, or NULL. */
    char *line;
    uint64_t until;
    struct termios before;
};

/*
 * Shows it. False if the gateway's line is no rule that could be offered, or if the command's
 * output is still waiting in a pipe.
 */
bool question_begin(struct question *question, int terminal, const char *line);
/* Reads what has been typed. False if that is no answer. It saves an "always". */
bool question_hear(struct question *question, int terminal, enum answer *answer);
/* Gives the terminal back as it was. */
void question_end(struct question *question, int terminal, enum answer answer);
