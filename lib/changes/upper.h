/* The upper directory of an overlay that was mounted with userxattr, as an OCI layer. */
#pragma once

#include "changes/writer.h"

/* Judges nothing. What its owner may not read is opened up for a moment. */
MUST_CHECK int upper_pack(const char *upper, struct sink *sink, struct error *error);
