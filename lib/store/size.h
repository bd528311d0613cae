/* The room that a tree takes on its disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Works at any depth, changes no mode, follows no link and stays on one file system. A file with
 * several names counts once. False if part of the tree could not be read.
 */
bool size_of_tree(const char *path, uint64_t *bytes);
/* Such as "0 B" or "1.5 MiB". The caller frees it. */
char *size_in_words(uint64_t bytes);
