/*
 * The format of the image store. Its version is in its path, so two formats never meet.
 *
 *     DIGITS/          an OCI layout of one image, named by its manifest. Runs share a lock on it
 *     DIGITS/root      the image as a directory, once that has been asked for
 *     DIGITS/root.ext4 likewise, as a file system
 *     DIGITS/settings  its records; there before either form
 *     names/HASH       which image a reference or a path last gave
 *     saved/NAME       the same for a saved image
 *     locks            a byte for each name, locked while its image is made
 *     run-XXXXXX       work in progress
 *
 * Everything appears by a rename, and is not changed afterwards.
 */
#pragma once

#include "store/images.h"
#include "store/kinds.h"
#include "store/reference.h"

#define CATALOG_STORE "images/v1"
#define CATALOG_NAMES "names"
#define CATALOG_SAVED "saved"
#define CATALOG_SETTINGS "settings"

enum origin_kind {
    ORIGIN_REGISTRY,
    ORIGIN_PATH,
    ORIGIN_SAVED,
    ORIGIN_DIGEST
};

/* A name of an image, and what the store knows by it. */
struct image_name {
    enum origin_kind kind;
    /* A whole reference, a real path, a saved name or a digest. */
    char *text;
    /* Changes whenever a path's contents do. */
    uint64_t stamp;
    /* A pipe has other contents each time. */
    bool is_stream;
    /* Of the image. Empty if the store has no such name. */
    char digits[IMAGE_DIGITS + 1];
};

typedef VEC(struct image_name) image_names;

/* The real path of the store, which is made if need be. */
char *catalog_path(struct error *error);
/* The name of a form within an image's directory. */
const char *catalog_form(enum image_form form);

/* Works out what the user's word names, and looks that up. */
MUST_CHECK int catalog_find(const char *store, const char *word, struct image_name *name,
                            struct error *error);
/* Reads name->digits afresh. */
void catalog_look_up(const char *store, struct image_name *name);
/* The name under which an image would be saved. */
MUST_CHECK int catalog_saved_name(const char *word, struct image_name *name, struct error *error);
MUST_CHECK int catalog_record(const char *store, const struct image_name *name,
                              struct error *error);
void image_name_free(struct image_name *name);
#define AUTO_IMAGE_NAME __attribute__((cleanup(image_name_free)))

/* Opens an image's directory with a shared lock. Sets errno only: ENOENT if it is not stored. */
int catalog_hold(const char *store, const char *digits);

/* Adds every name that has been recorded. Its image may be gone. False if a saved one is unread. */
bool catalog_list(const char *store, image_names *names);
void image_names_free(image_names *names);
#define AUTO_IMAGE_NAMES __attribute__((cleanup(image_names_free)))

/* For `cordon --gc`: an image, and a file of names/. */
void catalog_judge_image(struct item *item);
void catalog_judge_name(struct item *item);
