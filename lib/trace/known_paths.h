/* What is known of particular paths: which hold secrets, and which programs only try. */
#pragma once

#include <stdbool.h>

/* For a real path on the host: "secret", "holds secrets", "controls the host", or NULL. */
const char *known_path_caution(const char *path);
/* The same for a grant that may let it be written, which adds "runs outside". */
const char *known_path_caution_for(const char *path, bool writing);
/* Whether programs do as well without reading it, or without writing it. Pure. */
bool known_path_is_probe(const char *path, bool writing);
/* The built-in profile, beyond the default, that grants it; or NULL. */
const char *known_path_profile(const char *path);
