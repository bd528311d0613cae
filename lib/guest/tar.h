/*
 * Writes a pax archive of files, directories, links and FIFOs, all owned by root. libarchive
 * would make the static init several times larger, and every boot reads all of it.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/memory.h"

/* An entry without contents. `target` is a symbolic link's or a file's first name, or "". */
void tar_entry(FILE *archive, const char *path, const struct stat *status, const char *target);
/* These two set errno only. A file keeps its holes. */
MUST_CHECK int tar_file(FILE *archive, const char *path, const struct stat *status, int fd);
MUST_CHECK int tar_finish(FILE *archive);
