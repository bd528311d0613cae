/* The name of an image in a registry: [HOST[:PORT]/]REPOSITORY[:TAG][@sha256:DIGITS]. Pure. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define REFERENCE_SCHEME "docker://"

enum {
    REFERENCE_NAME_MOST = 255,
    REFERENCE_TAG_MOST = 128,
    IMAGE_DIGITS = 64,
};

struct reference {
    /* With any port. Empty in a short name. */
    char host[REFERENCE_NAME_MOST + 1];
    char repository[REFERENCE_NAME_MOST + 1];
    /* The digest if there is one, or else the tag, which is "latest" by default. */
    char version[REFERENCE_TAG_MOST + 1];
    bool is_digest;
};

/* The text may start with REFERENCE_SCHEME. Every part of the result is safe in a URL. */
MUST_CHECK int reference_parse(const char *text, struct reference *reference, struct error *error);
/* The caller frees it. */
char *reference_format(const struct reference *reference);
/* Whether the text is a host with an optional port. */
bool reference_is_host(const char *text);
/* Whether the text is one or more components of a repository's name. */
bool reference_is_repository(const char *text);
/* The digits of "sha256:DIGITS", or NULL for any other text. */
const char *reference_digits(const char *text);
