/*
 * A configuration file that was changed in a copy is merged three ways, perhaps days later from a
 * saved layer. So its first line is a comment that records what was shown. The command can forge
 * that, which lets it propose no change that it could not propose anyway. Does no I/O.
 */
#pragma once

#include "base/text.h"

enum {
    /* As much of a file as shown_may_have_record needs. */
    SHOWN_HEAD = 32
};

/* `name` is the file's path in the workspace, so that a record is void in any other file. */
void shown_add_record(const char *name, const struct text *seen, struct text *file);
bool shown_may_have_record(const char *head, size_t length);
/*
 * Adds what the record says to `seen` and what follows it to `rest`. False if there is no record.
 */
bool shown_split(const char *name, const struct text *file, struct text *seen, struct text *rest);
/* Inside a copy: carries the changes in `own` over to what the host shows now. False without
 * records. */
bool shown_merge(const char *name, const struct text *own, const struct text *newer,
                 struct text *merged);
