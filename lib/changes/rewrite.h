/* Gives one of git's configuration files another text, under git's own lock. */
#pragma once

#include "base/text.h"

/* Gives 0 if the file has `to` afterwards; 1 if it had neither text; or -1 with errno set. */
int rewrite_settings(int directory, const char *name, const struct text *from,
                     const struct text *to);
