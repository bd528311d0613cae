/* What the parts of cordon share. */
#pragma once

#include "hold/options.h"
#include "policy/arguments.h"

struct launch {
    struct plan plan;
    const char *changes;
    struct hold_options hold;
    bool otel;
    /* Where the span goes instead of to the collector. */
    const char *otel_file;
    /* What --explain was given, and --access. */
    struct strlist subjects;
    const char *access;
    bool summary;
    bool trace;
    bool quiet;
    bool json;
    const char *learn;
    /* cordon-sh, which a sub-make runs inside; or NULL. */
    const char *shell;
    /* Options for one program, as they were given. */
    struct strlist llwrap_options;
    struct strlist scwrap_options;
    struct strlist command;
};

/* assemble.c: the shortest chain that enforces the policy, then the command. */
MUST_CHECK int assemble(struct launch *launch, struct strlist *argv, struct error *error);
/* Whether the profile `default` comes before what was given. */
bool gets_default(const struct plan *plan);
/* Whether the policy has a root image, a snapshot or a pool. */
bool asks_for_vm(const struct plan *plan);
/* Adds the options that give `program` the policy, which may be the default. */
void add_policy(const struct launch *launch, unsigned program, bool has_default,
                struct strlist *argv);
MUST_CHECK int add_otelwrap(const struct launch *launch, struct strlist *argv, struct error *error);
/* Prints a chain as a shell line. */
int print_chain(const struct launch *launch, const struct strlist *argv);

/* insight.c. `programs` are the FOR_ bits of the chain. */
static inline bool insight_only_asks(const struct launch *launch)
{
    return launch->subjects.count > 0 || launch->summary;
}

/* The whole command line that answers --explain and --summary. */
MUST_CHECK int insight_explain(const struct launch *launch, unsigned programs, struct strlist *argv,
                               struct error *error);
/* The link for --trace and --learn; adds to the options of llwrap and scwrap. */
MUST_CHECK int insight_trace(struct launch *launch, unsigned programs, struct strlist *argv,
                             struct error *error);
/* Whether to add an egressctl that allows nothing, so that --trace can name hosts. */
bool insight_wants_gate(const struct launch *launch);

/*
 * shell.c: fills in a launch for cordon-sh. Gives 0 if that sandbox is already around it, else 1.
 */
MUST_CHECK int shell_launch(struct launch *launch, char **arguments, struct error *error);
/* The shell for -c and cordon-sh. */
const char *shell_path(void);
/* The one for a terminal, when no command is given. */
const char *shell_for_terminal(void);

/* hold.c: for --hold. Makes the agent the command, unless it is in a VM. */
MUST_CHECK int hold_prepare(struct launch *launch, struct error *error);
/* What one link is told beside the policy. */
void hold_add_options(const struct launch *launch, struct strlist *argv);
/* Runs the command for --join, and gives the exit status. `arguments` are cordon's own. */
int join(struct launch *launch, bool prints, char *const *arguments);

/* gc.c: becomes cordon-gc, or gives the exit status. */
int gc_execute(const char *action);
/* Starts removing the scratch of deleted workspaces, if it is time to, and does not wait. */
void gc_sweep_if_due(void);

/* doctor.c: prints the table, and gives the exit status. */
int doctor(bool json);

/* profiles.c: prints a line for each, and gives the exit status. */
int list_profiles(bool json);
