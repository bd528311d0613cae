/* RFC 4648's base 64, with padding. Nettle has it too, but the static programs do not link that. */
#pragma once

#include "base/text.h"

void base64_add(struct text *text, const void *bytes, size_t length);
/* Adds the bytes. False if the digits are not what base64_add would write for them. */
bool base64_add_decoded(struct text *text, const void *digits, size_t length);
