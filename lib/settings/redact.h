/* Taking the secrets out of addresses. Does no I/O. */
#pragma once

#include "base/text.h"

/*
 * Adds `string` without the user, password, query and fragment of any URL in it. An ssh URL keeps
 * its user, which is no secret and without which it leads elsewhere.
 */
void redact_urls(struct text *out, const char *string);
/*
 * The same for the addresses of package indexes, some of which take a token in the path. A part of
 * a path stays if it is made of known words, or stands where a known server has a repository's
 * name. Any other becomes "withheld-by-cordon", which the tool then shows in its error.
 */
void redact_index_urls(struct text *out, const char *string);
/* Whether that would take out a token that the index then lacks. */
bool redact_changes_index(const char *string);
/* Says that the gate sends this host its credential. Its paths then stay, and it lacks no token. */
void redact_spare(const char *host);
/* Adds the address of a proxy, which needs no scheme, without user and password. */
void redact_proxy(struct text *out, const char *address);
/* Adds NAME=VALUE with the treatment that suits the name. GOPROXY ends where it loses a token. */
void redact_variable(struct text *out, const char *entry);
