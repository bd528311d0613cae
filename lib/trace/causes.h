/* The causes of a failure that are no refused call: what the command was never given. */
#pragma once

#include "settings/tokens.h"
#include "trace/request.h"
#include "trace/words.h"

/* All zeroes is no evidence. */
struct causes {
    struct words words;
    /* Those in the user's files of settings. */
    token_list tokens;
    /* A bit for each of package_caches in which something was missing. */
    unsigned caches;
    /* It looked for Playwright's browsers in scratch. */
    bool wants_browser;
    /* One of its processes tried to trace another. */
    bool traces;
};

/* Takes a call as it starts. */
void causes_note_call(struct causes *causes, pid_t thread, const struct seccomp_data *call);
void causes_note_missing(struct causes *causes, const struct plan *plan, const char *path);

/* Each of these adds sentences for a command that has failed, which are not yet safe to print. */
/* The variables and tokens that its words point to, and what no traced command can do. */
void causes_named(const struct causes *causes, const struct plan *plan, struct strlist *lines);
/* What it looked for in scratch, and a profile would have lent it. */
void causes_sought(const struct causes *causes, const struct plan *plan, struct strlist *lines);
/* For want of any evidence: the variables that it lacked. */
void causes_possible(const struct plan *plan, struct strlist *lines);

void causes_free(struct causes *causes);
