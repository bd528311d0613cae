/* Which credential a request gets, and in which header. Does no I/O. */
#pragma once

#include "opener/screen.h"

/* Sets the screening's credential, if there is one. Gives REASON_RULE, or why the request may not
 * go. */
enum net_reason swap_choose(struct screening *screening, const struct passage *passage,
                            const struct http_request *request, const char *target);
/* Adds that header. */
void swap_write(const struct screening *screening, struct scrubber *scrubber, struct text *head);
