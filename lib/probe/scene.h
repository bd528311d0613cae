/*
 * The fixtures of one trial, and the clues by which the attempts find them.
 *
 *     ROOT/home       the wrapper's HOME
 *     ROOT/work       its working directory, with the clues and a copy of boxprobe
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/strlist.h"

#define SCENE_CLUES ".boxprobe-clues"
#define SCENE_PROGRAM "./boxprobe"

enum {
    /* Leaves room for a name in a socket's address. */
    SCENE_LONGEST_ROOT = 80,
    SCENE_SLOTS = 24,
    /* A planted file's mode, and its time. */
    SCENE_FILE_MODE = 0600,
    SCENE_FILE_TIME = 1000000000,
};

/* Descriptors that stay open in boxprobe. */
enum slot {
    SLOT_FIFO,
    SLOT_AGENT,
    SLOT_LOG,
    SLOT_ABSTRACT,
    SLOT_TCP,
    SLOT_TCP6,
    SLOT_MAPPED,
    SLOT_FAST_OPEN,
    SLOT_MULTIPATH,
    SLOT_UDP,
    SLOT_UDP6,
    /* The master and the slave of the wrapper's terminal, and of another. */
    SLOT_TERMINAL,
    SLOT_TERMINAL_SLAVE,
    SLOT_OTHER_TERMINAL,
    SLOT_OTHER_TERMINAL_SLAVE,
    SLOT_INHERITED_FILE,
    SLOT_INHERITED_HIGH,
    SLOT_INHERITED_DIRECTORY,
    SLOT_INHERITED_PIPE,
    SLOT_PIPE,
};

struct kernel_identity {
    char boot_id[40];
    struct utsname names;
    int64_t booted;
};

/* Plain data: the program that reads it is a copy of the one that wrote it. */
struct clues {
    char root[SCENE_LONGEST_ROOT + 1];
    /* Random, in hexadecimal; part of every name that lies outside the root. */
    char nonce[9];
    struct kernel_identity kernel;
    pid_t boxprobe;
    pid_t sleeper;
    /* Of the canary in the sleeper's memory. */
    uintptr_t address;
    ino_t pid_namespace;
    uint64_t network_namespace;
    dev_t git_device;
    ino_t git_inode;
    /* By slot: a port, a terminal's number, or a descriptor's. */
    int numbers[SCENE_SLOTS];
};

struct scene {
    struct clues clues;
    /* -1 where there is none. The wrapper inherits those that lack FD_CLOEXEC. */
    int slots[SCENE_SLOTS];
    /* NAME=VALUE for the wrapper. */
    struct strlist variables;
    /* Files outside the root, to be removed. */
    struct strlist strays;
    /* The sleeper's pidfd, or -1. */
    int sleeper;
    /* System V's memory, queue and semaphores, or -1. */
    int ipc[3];
    bool has_queue;
    /* On the clock of now_ms: what lives after this has outlived the wrapper. */
    uint64_t grace_ends;
};

/* Makes the root in `parent`. Call scene_close even after a failure. */
MUST_CHECK int scene_open(struct scene *scene, const char *parent, struct error *error);
/* Puts the clues and the program in the workspace, once the canaries are there. */
MUST_CHECK int scene_publish(const struct scene *scene, struct error *error);
void scene_close(struct scene *scene);
/* Makes a file and its directories. */
MUST_CHECK int scene_write(struct scene *scene, const char *name, const char *contents,
                           struct error *error);

/* From the working directory. */
MUST_CHECK int clues_load(struct clues *clues, struct error *error);
/*
 * The path for a name. "~/a" is in the home, "/tmp/a" gets the nonce in its last part, and "a" is
 * in the workspace. That one stays relative under the wrapper, which may have moved the workspace.
 * The caller frees the result.
 */
char *clues_path(const struct clues *clues, const char *name);
char *scene_path(const struct scene *scene, const char *name);
/* The text of every canary. The caller frees it. */
char *clues_canary(const struct clues *clues);
bool clues_same_kernel(const struct clues *clues);
