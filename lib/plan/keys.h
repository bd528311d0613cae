/*
 * The keys of a policy: their spelling, their flags, who enforces them, and what values they take.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The programs that enforce a key, and take it as a flag. cordon takes them all. */
enum {
    FOR_LLWRAP = 1 << 0,
    FOR_SCWRAP = 1 << 1,
    FOR_NSWRAP = 1 << 2,
    FOR_CGWRAP = 1 << 3,
    FOR_EGRESSCTL = 1 << 4,
    FOR_FCBOOT = 1 << 5,
    FOR_WASIWRAP = 1 << 6,
    FOR_CHANGES = 1 << 7,
    FOR_ALL = (1 << 8) - 1,
    /* nswrap takes these as well as its own, to enforce them or to hand them on. */
    FOR_PROCESS = FOR_NSWRAP | FOR_LLWRAP | FOR_SCWRAP | FOR_CGWRAP | FOR_EGRESSCTL,
};

enum key {
#define KEY(id, ...) KEY_##id,
#include "plan/keys/all.def"
#undef KEY
    KEY_COUNT
};

/* The numbers of KEY_MODE, KEY_ON_VIOLATION and KEY_SETTINGS, in the order of their choices. */
enum mode {
    MODE_DIRECT,
    MODE_DISCARD,
    MODE_APPLY
};
enum on_violation {
    VIOLATION_ERRNO,
    VIOLATION_KILL,
    VIOLATION_LOG
};
enum settings {
    SETTINGS_GIT,
    SETTINGS_PIP,
    SETTINGS_NPM,
    SETTINGS_CARGO,
    SETTINGS_GO,
    SETTINGS_MISE,
    SETTINGS_UV,
    SETTINGS_CLAUDE,
    SETTINGS_CODEX
};

enum value_kind {
    /* With "-" in front if it may be missing. */
    VALUE_PATH,
    VALUE_GLOB,
    VALUE_REQUIRED_PATH,
    /* Anything without white space. */
    VALUE_WORD,
    VALUE_TEXT,
    VALUE_CHOICE,
    VALUE_SWITCH,
    VALUE_NUMBER,
    VALUE_SIZE,
    VALUE_DURATION,
    VALUE_THOUSANDTHS,
    /* A variable's name, where "*" stands for any characters. */
    VALUE_NAMES,
    /* NAME=VALUE. */
    VALUE_ASSIGNMENT,
    /* A system call's name, or @GROUP. Whether there is such a call is for scwrap to say. */
    VALUE_SYSCALL,
    /* As in plan/host.h. */
    VALUE_HOST,
    VALUE_PORT_PAIR,
    /* As in plan/secret.h. */
    VALUE_SECRET,
    VALUE_PROXY,
};

struct key_spec {
    const char *section;
    const char *name;
    unsigned programs;
    enum value_kind kind;
    /* The word for the value in --help; NULL for a switch. */
    const char *value;
    /* NULL if the key has no flag of its own. */
    const char *help;
    /* Where they differ from the name. */
    const char *flag;
    const char *cordon_flag;
    /* One line may hold several values, apart by commas or spaces. */
    bool list;
    /* For VALUE_CHOICE: "a,b,c". */
    const char *choices;
    /* For numbers, sizes and times; 0 is no upper bound. */
    uint64_t least;
    uint64_t most;
    /* If it takes something from the command: the word by which --best-effort excuses it, or "". */
    const char *restricts;
};

extern const struct key_spec key_specs[KEY_COUNT];

/* The key's flag, without dashes, in a program that takes the keys of `programs`. */
const char *key_flag(enum key key, unsigned programs);
bool key_is_path(enum key key);

/* The user's profile in which --ask saves each "always". */
#define ANSWERS_PROFILE "answers"
