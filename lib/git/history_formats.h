/*
 * The formats on the way from a reference to a file: see gitrepository-layout(5), git-cat-file(1)
 * and git's technical/reftable. Does no I/O.
 */
#pragma once

#include "base/cursor.h"
#include "base/strlist.h"

enum {
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
};

/* The bytes beyond `size` are zero, so two of these compare with memcmp. */
struct object_id {
    uint8_t size;
    uint8_t bytes[SHA256_BYTES];
};

typedef VEC(struct object_id) object_ids;

/* Takes the run of hexadecimal digits at the cursor. False unless that is an object's name. */
bool object_id_read(struct cursor *cursor, struct object_id *id);
/* The caller frees the result. */
char *object_id_format(const struct object_id *id);

/*
 * Adds the names with which the lines start: one each in a loose reference, in packed-refs and in
 * FETCH_HEAD, and two in a reflog.
 */
void refs_parse_lines(const void *bytes, size_t length, struct strlist *tips);
/* Adds the values of the references in one table of a reftable stack. */
void refs_parse_table(const void *bytes, size_t length, struct strlist *tips);

struct object_header {
    struct object_id id;
    /* "commit", "tree", "blob", "tag", or "missing". */
    char type[8];
    uint64_t size;
};

/* Reads the line that `git cat-file --batch` puts before an object, without its newline. */
bool object_parse_header(const void *line, size_t length, struct object_header *header);

/* Adds a commit's parents or a tag's object to `links`. `tree` gets a size of 0 for a tag. */
void object_parse_links(const void *bytes, size_t length, struct object_id *tree,
                        object_ids *links);

struct tree_entry {
    /* S_IFDIR, S_IFLNK, S_IFREG with 0644 or 0755, or 0 for a submodule. */
    uint32_t mode;
    const char *name;
    struct object_id id;
};

/* False at the end of a tree, and at an entry that is malformed. */
bool tree_next_entry(struct cursor *tree, size_t hash_size, struct tree_entry *entry);
/* A file's mode as a tree_entry has it. */
uint32_t tree_mode(uint32_t mode);
