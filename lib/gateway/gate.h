/*
 * A gate, as a part of a run (run/run.h): the only way out of the command's network namespace.
 *
 *     front         starts the gateway, in the host's network (gate.c)
 *       gateway     cordon-gateway, confined: reads the command's bytes
 *       opener      cordon-opener, if there is a secret or a path rule (gate_opener.c)
 *       keeper      makes the namespace's sockets, and acts on denials (gate_keeper.c)
 *
 * Most commands never connect anywhere, so the gateway starts when the first one does.
 */
#pragma once

#include "base/dirs.h"
#include "gateway/gateway.h"
#include "net/request.h"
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
    /*
     * The owner may set it. The namespace then leads nowhere, until a holder's first order. So a
     * held sandbox without rules pays nothing for the gate, and needs no kernel that can make one.
     */
    bool is_dormant;
    /* The command waits until the gateway is ready. */
    bool is_eager;
    /* The keeper has the first of each; the front, and through it the gateway, has the second. */
    int to_front[2];
    int to_gateway[2];

    /* The keeper's socket to the opener, or -1. */
    int to_opener;

    /* In the front: pidfds, or -1. */
    int gateway;
    int opener;
    /* The front's sockets for orders: from a holder, and on to those two. Each may be -1. */
    int holder;
    int gateway_orders;
    int opener_orders;
    /* For the gateway, when it starts: NOTE_OPENED, NOTE_TALLY and NOTE_QUESTIONS. */
    int opened;
    int tally;
    int asker;
    struct strlist bindings;
    /* The hosts that the run's certificate is for, and where the command finds that. */
    host_rule_list openable;
    struct run_directory trust;
    /* In the keeper, and at the end in the front. */
    struct strlist curt_hosts;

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
 * Takes a gate of zeroes. Before the plan is resolved and the keeper is forked. It sets the
 * command's proxy variables, and tells the links that follow of the gate.
 */
MUST_CHECK int gate_open(struct gate *gate, struct plan *plan, struct error *error);
/* Lets a holder among the links that follow grant and revoke. */
MUST_CHECK int gate_offer_orders(struct gate *gate, struct error *error);
/* Once, in the front after the fork. */
struct part gate_in_front(struct gate *gate);
/* Ends the gateway and the opener. It is harmless on a gate that was never opened. */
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
/* After that, if the command has failed: has the front say whether it lacked a token. */
void gate_suspect_tokens(const struct gate *gate);

/* gate_opener.c, for gate.c. */
MUST_CHECK int gate_start_opener(struct gate *gate, struct error *error);
void gate_name_tokens(const struct gate *gate);
