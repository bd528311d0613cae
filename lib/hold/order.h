/* What a joiner asks for, as the records of wire.h, and what the holder makes of that. */
#pragma once

#include "base/text.h"
#include "guard/guard.h"
#include "plan/grants.h"
#include "plan/plan.h"

/* Takes a plan after resolve_order. Refuses the options that only a holder can take. */
MUST_CHECK int order_write(const struct plan *plan, char *const *command, const char *changes,
                           struct text *order, struct error *error);

/* What a holder offers. */
struct terms {
    const struct plan *plan;
    enum mode mode;
    /* Real, or NULL. */
    const char *workspace;
    /* The rest may be NULL too. Where a joiner from outside the workspace starts. */
    const char *directory;
    const char *user;
    const struct strlist *variables;
    /* Those that the sandbox has on the host's own files. */
    const struct grants *grants;
    const struct guards *guards;
    /* Further records for each command's request. */
    struct text limits;
};

struct accepted_order {
    /* For the agent. */
    struct text request;
    bool has_terminal;
    /* In milliseconds; a `timeout` of 0 is none. */
    uint64_t timeout;
    uint64_t kill_after;
    bool applies;
    /* In the order, or NULL. */
    const char *changes;
};

/* The whole decision. It does no I/O. The caller frees the request, also after a refusal. */
MUST_CHECK int order_accept(const struct text *order, const struct terms *terms,
                            struct accepted_order *accepted, struct error *error);
