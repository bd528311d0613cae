/*
 * How the programs of one chain find each other and what they tell each other.
 *
 * Everything travels in variables that start with CORDON_CHAIN. They end at the first program
 * after llwrap that is not the toolchain's, so a confined command sees none of them.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define CHAIN_PREFIX "CORDON_CHAIN"

/* Words that a program announces once what they say is true. */
/* The network namespace leads only to egressctl's gate. */
#define CHAIN_EGRESSCTL "egressctl"
/* egressctl has pointed the proxy variables at its gate. */
#define CHAIN_PROXY_ENV "proxy-env"
/* otelwrap has set TRACEPARENT, and checked TRACESTATE, for the command. */
#define CHAIN_TRACE_CONTEXT "trace-context"
/* cordon-trace will list what was denied. */
#define CHAIN_LISTS_DENIALS "lists-denials"
/* Only granted paths exist; /tmp, /dev/shm, /dev/pts, /proc and the network are private. */
#define CHAIN_NSWRAP "nswrap"
#define CHAIN_LLWRAP "llwrap"
/* llwrap has a rule that lets the command listen on a TCP port, or use UDP. */
#define CHAIN_BINDS_TCP "binds-tcp"
#define CHAIN_USES_UDP "uses-udp"
/* llwrap was told to leave Unix sockets open on a kernel that cannot judge them. */
#define CHAIN_USES_UNIX "uses-unix"

void chain_announce(const char *word);
bool chain_has(const char *word);

/* Sets a variable, or removes it if the value is NULL. */
void chain_setenv(const char *name, const char *value);
/* getenv, but with the caller's value of a variable that llwrap has since removed. */
const char *chain_getenv(const char *name);
/* Keeps a variable's value for chain_getenv in the programs that follow. */
void chain_keep(const char *name);
/* Removes every variable of the chain. */
void chain_end(void);

/*
 * The path of a program that was installed with this one: beside it, or in libexec. The caller
 * frees it.
 */
char *chain_find(const char *name, struct error *error);
/*
 * The path to run if `command` is one of the toolchain's programs, else NULL. A bare name means
 * the one beside this program, whatever PATH says. The caller frees it.
 */
char *chain_next(const char *command);
