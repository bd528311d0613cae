/*
 * Takes secrets out of what a server sends, also where one is cut across reads. Each becomes its
 * placeholder, in the same spelling and at the same length. Does no I/O.
 *
 * A command can have a server repeat its guesses, so neither what is held back nor the time that a
 * scan takes may tell it that it has guessed the start of a secret.
 */
#pragma once

#include "secret/credential.h"

struct spelling {
    char *real;
    char *shown;
    size_t length;
    /* Its last eight bytes. */
    uint64_t tail;
};

/* All zeroes is none. */
struct spellings {
    VEC(struct spelling) list;
    size_t shortest;
    size_t longest;
    /* Whether a byte can be in one. But for odd bytes, this does not depend on the secrets. */
    bool can_hold[256];
};

/* Adds a secret as it is, and as a URL, JSON, HTML, hexadecimal and base 64 would have it. */
void spellings_add(struct spellings *spellings, const char *real, const char *shown);
/* Adds one spelling alone. */
void spellings_add_exact(struct spellings *spellings, const char *real, const char *shown);
void spellings_free(struct spellings *spellings);

struct scrubber {
    const struct spellings *spellings;
    /* The very header that this connection has sent. */
    struct spellings sent;
    /* The end of what has come, which the next bytes could turn into a secret. */
    struct text held;
    bool has_found;
};

/* Adds to `out` all that is known to be clean. With `is_last` nothing stays behind. */
void scrub(struct scrubber *scrubber, const void *bytes, size_t length, bool is_last,
           struct text *out);
/* For bytes that are whole, apart from the stream. */
void scrub_in_place(struct scrubber *scrubber, char *bytes, size_t length);
void scrubber_free(struct scrubber *scrubber);
