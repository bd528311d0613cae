/* The span's name, kind and standard attributes, by OpenTelemetry's semantic conventions. */
#pragma once

#include <sys/types.h>

#include "otel/account.h"

/* What the user said of the span. Any string may be NULL. */
struct labels {
    const char *name;
    /* With this the span is a GenAI tool call, and otherwise a CLI client's. */
    const char *tool;
    const char *call_id;
    struct pairs attributes;
};

/* `program` is the child's first word. The account must be closed. */
void conventions_apply(struct span *span, const struct labels *labels,
                       const struct account *account, const char *program, pid_t pid);
/* The defaults, and then the user's. */
void conventions_set_resource(struct span *span, const struct pairs *given);
