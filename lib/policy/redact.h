/* Taking the secrets out of tools' settings. Does no I/O. */
#pragma once

#include "base/text.h"

/* Adds `string` without the user and password of any URL in it. */
void redact_urls(struct text *out, const char *string);
/*
 * Adds a file of "key = value" lines (ini, npmrc, TOML, go's env) without comments, without
 * settings whose key or value speaks of a secret, and without the passwords in URLs. Returns
 * whether anything but comments was left out, or a comment spoke of a secret.
 */
bool redact_settings(struct text *out, const char *settings);
