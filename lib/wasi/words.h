/* One line of --each as arguments: quoted as in a shell, but nothing is expanded. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* Adds the line's words. After a failure, some may have been added. */
MUST_CHECK int words_split(const char *line, size_t length, struct strlist *words,
                           struct error *error);
