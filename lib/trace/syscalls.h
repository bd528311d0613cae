/* The filter's decision on a system call, traced back to the policy. */
#pragma once

#include "confine/fit.h"
#include "trace/ruling.h"

/* The filter that scwrap builds at the end of cordon's chain. */
MUST_CHECK int syscalls_filter(const struct plan *plan, bool has_view, bool no_exec,
                               struct filter *filter, struct error *error);
struct ruling syscalls_judge(const struct plan *plan, const struct filter *filter,
                             const struct seccomp_data *call);
/* Whether the filter refuses some uses of a call and allows others. */
bool syscalls_depends_on_arguments(const struct filter *filter, int number);
