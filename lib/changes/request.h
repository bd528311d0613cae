/* What cordon-changes is asked to do with a layer that is safe in its record, and doing that. */
#pragma once

#include <signal.h>

#include "changes/wall.h"

struct changes_request {
    struct origin origin;
    /* As in struct workspace. */
    uint64_t since;
    uint64_t others_since;
    bool force;
    bool list;
    bool apply;
    bool recover;
    bool kept;
    const char *changes;
    struct strlist only;
    struct strlist despite_conflicts;
    /* `only` is all that the user gets of a failed command's changes, and is to be told so. */
    bool command_failed;
    /* Descriptors, or 0: a ledger, and one for changes/receipt.h. */
    uint64_t baseline;
    uint64_t receipt;
    struct change_limits limits;

    /* Where `changes` is written. */
    struct draft *draft;
    struct wall *wall;
    /* From lock_open. */
    int lock;
    const volatile sig_atomic_t *interrupted;
};

/* How far a request got, which decides what the user is told. */
enum request_end {
    REQUEST_DONE,
    REQUEST_FAILED,
    REQUEST_CONFLICTS,
    REQUEST_REFUSALS
};

/* Takes the workspace's lock, and deals with what killed runs left there. */
MUST_CHECK int request_take_workspace(const struct changes_request *request,
                                      const struct plan *plan, const struct record *record,
                                      struct error *error);
/* Unless it is done, the error says what became of the changes. */
enum request_end request_carry_out(const struct changes_request *request, const struct plan *plan,
                                   const struct record *record, struct error *error);
