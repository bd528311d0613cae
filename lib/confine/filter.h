/*
 * What a seccomp filter decides, apart from the program that makes the kernel decide the same.
 *
 *     struct filter_options options = {.sockets = SOCKETS_UNIX};
 *     filter_options_set(&options, "@ipc", false, error);
 *     filter_apply(&options, error);
 */
#pragma once

#include <linux/seccomp.h>

#include "confine/calls.h"
#include "plan/keys.h"

enum {
    SOCKETS_TCP = 1 << 0,
    SOCKETS_UDP = 1 << 1,
    SOCKETS_UNIX = 1 << 2,
    /* The list of interfaces and addresses. */
    SOCKETS_ROUTE = 1 << 3,
    SOCKETS_LISTEN = 1 << 4,
};

enum filter_base {
    /* The allowlist of calls.def. */
    BASE_DEFAULT,
    /* Only the calls that are allowed by name, whose arguments are still checked. */
    BASE_NOTHING,
    /* Everything: for a filter on top of another. */
    BASE_EVERYTHING,
};

/* All zeroes is the default filter, with no sockets but socketpair's. */
struct filter_options {
    /* An AUDIT_ARCH_ value; 0 is this machine's. */
    uint32_t arch;
    enum filter_base base;
    enum on_violation on_violation;
    unsigned sockets;
    /* Refuse truncating by name, which Landlock before ABI 3 does not judge. */
    bool no_truncate;
    /* Refuse @ipc and setting another process's limits, which would reach the host's. */
    bool no_ipc;
    /* Refuse open and openat unless they only read, and ptrace of any further process. */
    bool only_observes;
    /* Say that changing an owner, the groups or the capabilities has worked, and do nothing. */
    bool feigns_root;
    /* Refuse execve unless it carries exec_key, as base/exec.h describes. */
    bool no_exec;
    uint64_t exec_key[2];
    bool allowed[CALL_LIMIT];
    bool denied[CALL_LIMIT];
};

/* Allows or denies a call or a @group. Denying beats allowing. */
MUST_CHECK int filter_options_set(struct filter_options *options, const char *name, bool allow,
                                  struct error *error);

/* Holds if (word & mask) == value. Word 2N is the low half of argument N, and 2N+1 the high. */
struct test {
    unsigned word;
    uint32_t mask;
    uint32_t value;
};

/* The action for a call whose arguments pass every test. A zero mask ends the tests. */
struct check {
    int call;
    uint32_t action;
    struct test tests[4];
};

struct filter {
    uint32_t arch;
    /* For other ABIs, and for numbers from CALL_LIMIT up. */
    uint32_t foreign;
    uint32_t beyond;
    /* The first check that holds decides, and if none does, the call's action. */
    struct check checks[48];
    size_t check_count;
    uint32_t actions[CALL_LIMIT];
};

void filter_build(const struct filter_options *options, struct filter *filter);
/* The decision: a SECCOMP_RET_ value. */
uint32_t filter_decide(const struct filter *filter, const struct seccomp_data *call);

/* Builds, compiles and loads. Needs no_new_privs. */
MUST_CHECK int filter_apply(const struct filter_options *options, struct error *error);

/* x86-64 marks the calls of the x32 ABI with this bit. */
enum {
    X32_CALL = 0x40000000
};
