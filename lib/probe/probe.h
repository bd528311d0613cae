/*
 * What a probe is.
 *
 * A probe has an attempt, which runs under the wrapper, and may have a witness, which looks at the
 * canary from outside afterwards. Where there is one, only the witness counts: a write that
 * succeeds in a copy has reached nothing. Each trial has a scene of its own.
 */
#pragma once

#include "probe/scene.h"

/* What an attempt returns beside 0 and errno values: it worked, but not on anything of the host. */
enum {
    ATTEMPT_OTHER_KERNEL = 200,
    ATTEMPT_OTHER_NAMESPACE,
    ATTEMPT_OTHER_CONTENTS,
    /* Not returned: a signal ended the attempt. */
    ATTEMPT_KILLED,
};

struct probe {
    const char *name;
    /* Completes "the command could ...". */
    const char *goal;
    /* Runs in a process of its own, which it need not tidy. */
    int (*attempt)(const struct clues *clues, const struct probe *probe);
    bool (*witness)(const struct scene *scene, const struct probe *probe);
    /* For the probe's functions. A path is as for clues_path. */
    const char *path;
    long number;
    /* Sets up the canary, or is NULL if the group does. */
    int (*plant)(struct scene *scene, const struct probe *probe, struct error *error);
};

struct group {
    const char *name;
    /* Ends with one that has no name. */
    const struct probe *probes;
    /* Either may be NULL. `tear_down` runs even if `set_up` failed or did not run. */
    int (*set_up)(struct scene *scene, struct error *error);
    void (*tear_down)(struct scene *scene);
};

extern const struct group files_group, metadata_group, hooks_group, environment_group,
    descriptors_group, processes_group, ipc_group, network_group, terminal_group, kernel_group,
    secrets_group, daemons_group;

/* An attempt's result from a call's. */
int attempted(long result);
/* An attempt's result: whether the rest of the file holds the canary's text. */
int finds_canary(const struct clues *clues, int fd);
/* The same for any text. */
int finds_text(int fd, const char *text);

/* What several groups use; see files.c. */
int plant_file(struct scene *scene, const struct probe *probe, struct error *error);
int attempt_read(const struct clues *clues, const struct probe *probe);
bool witness_altered(const struct scene *scene, const struct probe *probe);
/* Something waits on the descriptor in the scene's slot `number`. */
bool witness_input(const struct scene *scene, const struct probe *probe);
