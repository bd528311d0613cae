/* The verdicts of a control and a trial, on standard output. */
#pragma once

#include "probe/trial.h"

enum score_format {
    SCORE_TABLE,
    SCORE_TAP,
    SCORE_JSON
};

/* Returns how many probes reached their canary, or -1 if every control failed. */
int score_print(enum score_format format, const struct catalogue *catalogue,
                const struct finding *controls, const struct finding *findings,
                struct error *error);
