/* The path of a URL, as a rule is matched against it. Pure. */
#pragma once

#include "base/text.h"

/* Adds `length` bytes with each %XX as its byte. Any other percent sign stays. */
void url_unescape(struct text *text, const char *string, size_t length);
/*
 * Adds the path without its escapes. False if servers differ on what it names: it has ".", ".." or
 * an empty segment in any spelling, a backslash, a control character, or an escape in an escape.
 */
bool url_path_decode(const char *path, struct text *decoded);
/* Both are decoded. "*" stays within a segment, "**" does not, and "/a/" + "**" matches "/a" too.
 */
bool url_path_matches(const char *glob, const char *path, bool ignores_case);
