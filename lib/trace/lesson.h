/* --learn: what a run used beyond the default policy, written down as a policy. */
#pragma once

#include "trace/hosts.h"
#include "trace/needs.h"

struct lesson {
    struct policy policy;
    struct sandbox baseline;
    struct filter filter;
    struct needs needs;
    /* Lines, as the file will have them. */
    struct strlist calls;
    struct strlist hosts;
    /* The hosts that were connected to, and the lines for those that were looked up. */
    struct strlist reached;
    struct table lookups;

    /* The file is made in this directory, which the command cannot swap for another. */
    int directory;
    const char *name;
    /* Or it is a device or a pipe, open here. */
    int stream;
};

/* Before the command starts: refuses a file that could not be written, or is something else. */
MUST_CHECK int lesson_open(struct lesson *lesson, const char *path, struct error *error);
/* Once the command's sandbox is known. Marks the calls that its filter allows beyond the default.
 */
MUST_CHECK int lesson_begin(struct lesson *lesson, const struct sandbox *given,
                            const struct filter *filter, struct traced_reply *reply,
                            struct error *error);

void lesson_note_call(struct lesson *lesson, pid_t thread, const struct seccomp_data *call);
void lesson_note_host(struct lesson *lesson, const struct gate_event *event);

MUST_CHECK int lesson_write(struct lesson *lesson, struct error *error);
void lesson_free(struct lesson *lesson);
