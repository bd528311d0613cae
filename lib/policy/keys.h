/* The keys of a policy: their spelling, their flags, who enforces them, and what values they take.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The programs that take a key as a flag. cordon takes them all. */
enum {
    FOR_LLWRAP = 1 << 0,
    FOR_SCWRAP = 1 << 1,
    FOR_NSWRAP = 1 << 2,
    FOR_CGWRAP = 1 << 3,
    FOR_EGRESSCTL = 1 << 4,
    FOR_FCBOOT = 1 << 5,
    FOR_WASIWRAP = 1 << 6,
    FOR_CHANGES = 1 << 7,
    FOR_CORDON = 1 << 8,
    FOR_ALL = (1 << 9) - 1,
};

enum key {
#define KEY(id, ...) KEY_##id,
#include "policy/keys/all.def"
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
    SETTINGS_GO
};

struct source;

/* One line of a policy, or one flag. */
struct rule {
    enum key key;
    /* Without quotes, comment or leading "-"; variables are not yet expanded. */
    char *value;
    /* The value of a number, size (bytes), time (ms), switch, or the index of a choice. */
    uint64_t number;
    /* A path that began with "-". */
    bool optional;
    /* An unquoted path together with the comment after it, if there was one. */
    char *with_comment;
    /* NULL for a flag. */
    const struct source *source;
    unsigned line;
};

struct key_spec;
/* Checks the syntax of rule->value and fills in the rest. Does no I/O. */
typedef int value_check(const struct key_spec *spec, struct rule *rule, struct error *error);

struct key_spec {
    const char *section;
    const char *name;
    unsigned programs;
    value_check *check;
    /* The word for the value in --help; NULL for a switch. */
    const char *value;
    /* NULL if the key has no flag of its own. */
    const char *help;
    /* Where they differ from the name. */
    const char *flag;
    const char *cordon_flag;
    /* One line may hold several values, apart by commas or spaces. */
    bool list;
    /* For check_choice: "a,b,c". */
    const char *choices;
    /* For check_number, check_size, check_duration and check_thousandths; 0 is no upper bound. */
    uint64_t least;
    uint64_t most;
};

extern const struct key_spec key_specs[KEY_COUNT];

/* The key's flag in a program, without dashes. */
const char *key_flag(enum key key, unsigned program);
/* Section and key names match in any case, with "_" for "-". Errors suggest the right one. */
MUST_CHECK int key_find_section(const char *given, const char **section, struct error *error);
MUST_CHECK int key_find(const char *section, const char *given, enum key *key, struct error *error);
