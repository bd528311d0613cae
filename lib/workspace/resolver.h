/*
 * The resolver. It works out what a plan's rules mean on this machine and in this directory, and
 * is the only part that knows of profiles, the user's settings and the caller's variables.
 */
#pragma once

#include "plan/plan.h"
#include "workspace/in_image.h"

/* Sees each grant as it is found, with an O_PATH descriptor that is closed afterwards. */
typedef int grant_visitor(void *context, const struct grant *grant, int fd, struct error *error);

struct resolving {
    enum tier tier;
    /* For a process: the plan is for a view, and so has guards and mounts. */
    bool makes_view;
    /* For a process: this runs in a view, whose maker has copied the user's settings. */
    bool is_in_view;
    /* Nothing will run, so no settings are copied and nothing is warned of. */
    bool is_dry;
    /* For a VM: the working directory is the workspace, unless the policy names another. */
    bool wants_changes;
    /* For a process whose image is open; else NULL. */
    const struct image_settings *image_settings;
    /* May be NULL. */
    grant_visitor *visitor;
    void *context;
};

MUST_CHECK int resolve_plan(struct plan *plan, const struct resolving *how, struct error *error);

/* These resolve a part, for a program that needs no more. */
/* The paths of the [vm] section. */
MUST_CHECK int resolve_machine(struct plan *plan, struct error *error);
/* What a joiner brings to a held sandbox: variables, and what to keep. */
MUST_CHECK int resolve_order(struct plan *plan, struct error *error);
/* What judging changes needs: the workspace, and then the guards. */
MUST_CHECK int resolve_workspace(struct plan *plan, struct error *error);
MUST_CHECK int resolve_guards(struct plan *plan, struct error *error);
