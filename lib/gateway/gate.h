/*
 * A gate, as a part of a run (run/run.h): the only way out of the command's network namespace.
 *
 *     front         starts the gateway, in the host's network (gate.c)
 *       gateway     cordon-gateway, confined: reads the command's bytes
 *       keeper      makes the namespace's sockets, and acts on denials (gate_keeper.c)
 *
 * Most commands never connect anywhere, so the gateway starts when the first one does.
 */
#pragma once

#include "gateway/gateway.h"
#include "run/keeper.h"

/* The TC program on a VMM's TAP, where a program has one to offer. */
struct gate_filter {
    void *context;
    /* In the front. Sets `program`, to -1 for none. Its denials go to `keeper` by talk_denial. */
    int (*load)(void *context, int keeper, int *program, struct error *error);
    /* In the keeper, as hook_attach. */
    int (*attach)(int device, int program, int previous, struct error *error);
};

struct gate_listener {
    int fd;
    enum listener_role role;
};

struct gate {
    struct plan *plan;
    struct net_settings settings;
    /* The caller's proxy variables, before they were pointed at the gate. */
    struct strlist variables;
    /* The owner may set it. */
    const struct gate_filter *filter;
    /* The command waits until the gateway is ready. */
    bool is_eager;
    /* The keeper has the first of each; the front, and through it the gateway, has the second. */
    int to_front[2];
    int to_gateway[2];

    /* In the front: a pidfd, or -1. */
    int gateway;

    /* The rest is the keeper's. */
    struct keeper *keeper;
    /* Those that the gateway does not have yet. */
    VEC(struct gate_listener) listeners;
    bool is_started;
    /* Its end of NOTE_TAP_LINE, or -1. */
    int tap_line;
    bool has_tap;
    struct strlist denials;
    /* The denial for which the command was killed, or NULL. */
    char *fatal_denial;
};

/*
 * Before the plan is resolved and the keeper is forked. It sets the command's proxy variables, and
 * tells the links that follow of the gate.
 */
MUST_CHECK int gate_open(struct gate *gate, struct plan *plan, struct error *error);
/* Once, in the front after the fork. */
struct part gate_in_front(struct gate *gate);
/* Ends the gateway. */
void gate_close(struct gate *gate);

/* In the keeper, before it forks: closes what is the front's. */
void gate_leave_front(struct gate *gate);
/* In the keeper, once it is in the namespace and namespace_route has run. */
MUST_CHECK int gate_listen(struct gate *gate, struct keeper *keeper, struct error *error);
struct part gate_in_keeper(struct gate *gate);
/* Makes the TAP for a VMM now, or lets a link ask for it through NOTE_TAP_LINE. */
MUST_CHECK int gate_add_tap(struct gate *gate, struct error *error);
MUST_CHECK int gate_offer_tap(struct gate *gate, struct error *error);
/*
 * After keeper_keep: waits for what the command sent to be delivered. Adds the denials that the
 * user should be told of.
 */
void gate_finish(struct gate *gate, struct strlist *lines);
