/* Whole files and directory trees. `directory` is a descriptor or AT_FDCWD, as in openat(2). */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"

/* These three set errno only. */
int write_all(int fd, const void *bytes, size_t length);
/* Appends what is left of fd; EFBIG as soon as that is more than `limit` bytes. */
MUST_CHECK int read_all(int fd, size_t limit, struct text *contents);
/* openat2(2) with O_CLOEXEC; `resolve` holds RESOLVE_ flags. A new file gets mode 0600. */
int open_resolving(int directory, const char *path, int flags, unsigned resolve);
/* Moves `start` to the next data at or after it and gives where that ends; or gives `size` for
 * both. */
off_t file_next_data(int fd, off_t *start, off_t size);

/* Appends a regular file to `contents`. A FIFO or a device is an error, and does not block. */
MUST_CHECK int file_read(int directory, const char *path, size_t limit, struct text *contents,
                         struct error *error);
/* One write to a file that exists, such as a control file of the kernel. */
MUST_CHECK int file_put(int directory, const char *path, const char *contents, struct error *error);
/* Makes or replaces a file by rename, with mode 0600, so that readers see all of it or none. */
MUST_CHECK int file_replace(int directory, const char *path, const void *bytes, size_t length,
                            struct error *error);

/* mkdir -p. */
MUST_CHECK int directory_make(int directory, const char *path, mode_t mode, struct error *error);
/* The names in a directory, without "." and "..". */
MUST_CHECK int directory_list(int directory, const char *path, struct strlist *names,
                              struct error *error);
/* rm -rf, at any depth and whatever the modes, following no link. A missing path is no error. */
int tree_remove(int directory, const char *path, struct error *error);
