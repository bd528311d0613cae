/* Getting the changes to safety, which comes before anything else is done with them. */
#pragma once

#include "changes/record.h"

/* One of `upper` and `layer` is set; a layer of "-" is standard input. */
struct origin {
    const char *upper;
    const char *layer;
};

struct intake {
    /* Has the layer. */
    struct record record;
    /* Has the upper directory: while that is read, or because an earlier run kept it. */
    struct record holder;
    /* The upper directory could be neither archived nor moved, and is the only copy. */
    bool stranded;
};

/* On success, intake->record.layer is the whole layer, and with `keep` it outlives this run. */
MUST_CHECK int intake_begin(struct intake *intake, const struct origin *origin, bool keep,
                            struct error *error);
