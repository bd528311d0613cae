/*
 * What a stopped thread's system call is about to do to paths and addresses.
 *
 * Another thread can change the arguments once they are read. Nothing is enforced on their word.
 */
#pragma once

#include "confine/traced.h"
#include "plan/address.h"
#include "trace/sandbox.h"

struct use {
    struct place place;
    /* The path as the command wrote it. */
    char *name;
    enum action action;
    /* It only asks whether it could, as access(2) does. */
    bool asking;
    /* Of a directory: it becomes the working directory. */
    bool entering;
};

struct request {
    /* In the order that the kernel comes to them: a program, then its interpreter and loader. */
    VEC(struct use) uses;
    /* The first use goes to the place of the last, which must be in the same mount. */
    bool moves;
    /* It gives a file another owner or group. */
    bool sets_owner;
    /* For connect(2) to an IP address; else the port is 0. */
    ip_address address;
    uint16_t port;
};

/* Marks the calls that request_read knows. */
void request_watch(struct traced_reply *reply);
/* NULL if the call is about none of these things. */
struct request *request_read(pid_t thread, const struct seccomp_data *call);
void request_free(struct request *request);
