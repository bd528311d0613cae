/* The certificates that the user's clients trust, and how each client inside is told of the run's.
 */
#pragma once

#include "secret/finding.h"

/* The files that the opener writes: all of them; those beyond the system's; all of them for Java.
 */
#define TRUST_BUNDLE "bundle.pem"
#define TRUST_EXTRA "extra.pem"
#define TRUST_JAVA "java.jks"

/* Adds the system's bundle to one text, and what the caller's variables name to the other. */
void roots_read(struct text *system, struct text *users);
/* `for_npm` says that npm's settings name a bundle, beside which it would ignore Node's. */
void roots_announce(struct finding *finding, const char *directory, bool for_npm);
