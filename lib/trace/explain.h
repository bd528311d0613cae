/* --explain: the verdicts on a path, a host or a system call, without running anything. */
#pragma once

#include "confine/filter.h"
#include "trace/summary.h"

struct explainer {
    struct plan *plan;
    enum tier tier;
    /* These two are for the process tier alone. */
    struct sandbox sandbox;
    struct filter filter;
    /* The one action to judge on a path, or ACTION_COUNT for all that suit it. */
    enum action action;
};

/*
 * Adds a line for each verdict, safe to print, and writes it as an event. Returns whether the first
 * one lets the command through, or -1.
 */
MUST_CHECK int explain(const struct explainer *explainer, const char *subject, struct text *out,
                       struct error *error);
