/* A verdict on a path, a host or a system call, with its cause and its cure. */
#pragma once

#include "base/events.h"
#include "plan/plan.h"

/* A line of a policy. */
struct line {
    enum key key;
    /* As it would stand in a file. NULL is no line. */
    char *value;
};

struct ruling {
    /* "allow", "deny", or "audit" for what goes through and is reported. */
    const char *verdict;
    /* One word from a fixed list, and the same for a person. Both outlive the ruling. */
    const char *reason;
    const char *why;
    /* The rule that decides, if one does. */
    const struct rule *rule;
    /* The lines that together would lift a denial. */
    struct line cure[2];
    /* What that would give away, such as "secret"; or NULL. */
    const char *caution;
    /* The built-in profile that is made for it, or NULL. */
    const char *profile;
    /* Programs try this, and do without it. */
    bool harmless;
};

void ruling_free(struct ruling *ruling);
#define AUTO_RULING __attribute__((cleanup(ruling_free)))

struct ruling ruling_allow(const char *reason, const char *why, const struct rule *rule);
struct ruling ruling_deny(const char *reason, const char *why, const struct rule *rule);
bool ruling_allows(const struct ruling *ruling);
/* Takes `value`, and does nothing if that is NULL. */
void ruling_add_cure(struct ruling *ruling, enum key key, char *value);

/* "why: `RULE` at FILE:LINE". Not yet safe to print. */
void ruling_describe(const struct ruling *ruling, struct text *out);
/* Adds verdict, reason, and whichever of rule, origin, advice, caution and harmless it has. */
void ruling_add_to_event(const struct ruling *ruling, struct event *event);

/* These return what the caller frees. */
/* "KEY = VALUE". */
char *line_format(const struct line *line);
/* A rule as a file would have it, in any place; the value of a flag gets its escapes. */
struct line line_of_rule(const struct rule *rule);
/* An absolute path as the value of a line, from ~ if it can be; NULL if no line can hold it. */
char *line_path(const char *path, bool for_glob);
