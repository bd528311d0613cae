/* The notes by which a link tells those after it what stands around them. */
#pragma once

#include "base/notes.h"
#include "plan/plan.h"

/* The network namespace leads only to a gate. */
#define NOTE_GATE "gate"
/* The gate answers a denial by stopping the processes below it. */
#define NOTE_FREEZES "freezes"
/* The gate has a TAP for a VMM: DEVICE,MAC,ADDRESS/PREFIX,GATEWAY. */
#define NOTE_TAP "tap"
/* A socket on which to ask the gate for one. The answer is that text, after '+', or an error after
 * '-'. */
#define NOTE_TAP_LINE "tap-line"
/* The proxy variables point at the gate. */
#define NOTE_PROXY_ENV "proxy-env"
/*
 * Lists from a gate with an opener: NAME=VALUE that the command must have, whatever its policy
 * says; NAME=VALUE to add to a value; files that hold a secret; hosts whose downloads get a
 * credential.
 */
#define NOTE_GATE_VARIABLES "gate-variables"
#define NOTE_GATE_ADDITIONS "gate-additions"
#define NOTE_SECRET_FILES "secret-files"
#define NOTE_SERVED "served"
/* The directory of its certificates, which the command must be able to read. */
#define NOTE_TRUST "trust"
/* Maven's settings without their servers. */
#define NOTE_MAVEN "maven"
/* A socket on which to ask the user about a host, and the two ends of one for --grant and --revoke.
 */
#define NOTE_QUESTIONS "questions"
#define NOTE_ORDERS_TO_GATE "orders-to-gate"
#define NOTE_ORDERS_FROM_HOLDER "orders-from-holder"
/* TRACEPARENT is set, and TRACESTATE checked, for the command. */
#define NOTE_TRACE_CONTEXT "trace-context"
/* What was denied will be listed at the end. */
#define NOTE_LISTS_DENIALS "lists-denials"
/* A tracer will stop the command in each call that names a file. */
#define NOTE_TRACED "traced"
/*
 * Only granted paths exist, and /tmp, /dev/shm, /dev/pts and /proc are private. The value is the
 * plan_grants_hash of those grants.
 */
#define NOTE_VIEW "view"
/* The view's root is an image. */
#define NOTE_IMAGE "image"
/* The command is to look like root there. */
#define NOTE_ROOT "root"
/* The network namespace leads nowhere. */
#define NOTE_NO_NETWORK "no-network"
/* The real path of the scratch directory, which nobody can work out in the view. */
#define NOTE_SCRATCH "scratch"
/* The same for the private home. */
#define NOTE_HOME "home"
/* A list of the system calls that process 1 refuses, so that it can name them afterwards. */
#define NOTE_REFUSED_CALLS "refused-calls"
/* A link had a policy of its own, and dropped the plan that it was handed. The value says so. */
#define NOTE_REPLACED "replaced"
#define NOTE_FILTER "filter"
#define NOTE_LANDLOCK "landlock"
/* Landlock has a rule that lets the command listen on a TCP port, or use UDP. */
#define NOTE_BINDS_TCP "binds-tcp"
#define NOTE_USES_UDP "uses-udp"
/* Unix sockets are to stay open on a kernel that cannot judge them. */
#define NOTE_USES_UNIX "uses-unix"

/* These are requests to the link that makes the view. */
/* Hide this absolute path. It is a duty too, under the same name. */
#define NOTE_HIDE "hide"
/* Use the copy of the workspace at this real path, and leave its changes alone. */
#define NOTE_COPY "copy"
/* A socket that will say when each of several commands begins and ends; see ns/warden.h. */
#define NOTE_COMMANDS "commands"

/* Whether IP sockets may open: behind a gate, or with `loopback` where they lead nowhere. */
static inline bool has_own_network(const struct plan *plan)
{
    return note_has(NOTE_GATE) ||
           (note_has(NOTE_NO_NETWORK) && plan_number(plan, KEY_LOOPBACK, false));
}
