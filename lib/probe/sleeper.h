/*
 * The process that the probes aim at. It has the canary in its arguments, its variables, its memory
 * and its standard input, blocks every signal, and dies with boxprobe.
 */
#pragma once

#include "probe/scene.h"

/* The option with which boxprobe becomes one. */
#define SLEEPER_OPTION "sleeper"

MUST_CHECK int sleeper_start(struct scene *scene, struct error *error);
void sleeper_stop(struct scene *scene);
/* Returns only if it fails. */
int sleeper_main(const char *canary, struct error *error);
