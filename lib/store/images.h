/*
 * The user's images, for the programs that run them. Finding one that is stored takes a few system
 * calls. Whatever has to be pulled, unpacked or saved is left to rootfsmk. catalog.h has the
 * format.
 */
#pragma once

#include "base/effort.h"
#include "base/text.h"

enum pull_policy {
    PULL_MISSING,
    PULL_ALWAYS,
    PULL_NEVER
};

enum image_form {
    IMAGE_DIRECTORY,
    IMAGE_EXT4
};

struct image_request {
    /* A registry's reference, a saved image's name, a stored image's digest, or a path. */
    const char *reference;
    enum image_form form;
    enum pull_policy pull;
    bool plain_http;
    /* May be NULL. */
    const struct best_effort *effort;
};

struct stored_image {
    /* The real path of the directory or the ext4 file. */
    char *path;
    /* Such as "sha256:DIGITS". */
    char *digest;
    /* The image's env, workdir and user, as the records that the ext4's /.cordon/image holds. */
    struct text settings;
    /* Keeps `cordon --gc` off the image. It closes at an exec. */
    int lock;
};

/* If rootfsmk has already said why this failed, the error's text is "". */
MUST_CHECK int stored_image_open(const struct image_request *request, struct stored_image *image,
                                 struct error *error);
/* Does nothing to an image that is all zeroes, or that failed to open. */
void stored_image_close(struct stored_image *image);

/* Whether an image can be saved under this name. */
MUST_CHECK int stored_image_check_name(const char *name, struct error *error);
/*
 * Saves `base` with the upper directory of an overlay over it as one more layer. That neither adds
 * nor deletes anything at or below the absolute paths of `left_out`. The error may be "", as above.
 */
MUST_CHECK int stored_image_save(const struct stored_image *base, const char *upper,
                                 const struct strlist *left_out, const char *name,
                                 const struct best_effort *effort, struct error *error);
/* Adds a heading and a line for each name, safe to print. */
MUST_CHECK int stored_images_list(struct text *table, struct error *error);

/* Reads "missing", "always" or "never". */
MUST_CHECK int pull_policy_parse(const char *word, enum pull_policy *policy, struct error *error);
