/* Writes an OCI layer tar: pax, with exact times, holes and names, and no owners. */
#pragma once

#include <archive.h>

#include "base/draft.h"
#include "changes/tree.h"

struct sink {
    int (*put)(struct sink *sink, const void *bytes, size_t length, struct error *error);
};

struct writer {
    struct archive *archive;
    struct sink *sink;
    bool sink_failed;
    struct error sink_error;
    char *buffer;
};

/* The writer must not move afterwards, and needs writer_close even if this fails. */
MUST_CHECK int writer_open(struct writer *writer, struct sink *sink, struct error *error);
/* `data` holds the content's pieces. With `link`, the entry is a hard link to that earlier path. */
MUST_CHECK int writer_add(struct writer *writer, const char *path, const struct content *content,
                          int data, const char *link, struct error *error);
/* Adds the whiteout of a path, and the marker that makes a directory opaque. */
MUST_CHECK int writer_add_whiteout(struct writer *writer, const char *path, struct error *error);
MUST_CHECK int writer_add_opaque(struct writer *writer, const char *path, struct error *error);
/* Without this, the archive has no end marker, and so cannot pass for a whole one. */
MUST_CHECK int writer_finish(struct writer *writer, struct error *error);
void writer_close(struct writer *writer);
#define AUTO_WRITER __attribute__((cleanup(writer_close)))

/* Saves what a plan accepts, as a file that appears whole. `layer` holds the data. */
MUST_CHECK int tree_save(struct change_tree *tree, int layer, struct draft *draft,
                         struct error *error);
