/*
 * Writes a pax archive of directories, files and symbolic links, all owned by root. libarchive
 * would make the static init several times larger, and every boot reads all of it.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/memory.h"

/* `target` is a link's, and otherwise "". */
void tar_header(FILE *archive, const char *path, const struct stat *status, const char *target);
/* These two set errno only. */
MUST_CHECK int tar_contents(FILE *archive, int fd, uint64_t size);
MUST_CHECK int tar_finish(FILE *archive);
