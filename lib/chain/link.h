/* The links of a chain: which programs they are, and how a plan goes from one to the next. */
#pragma once

#include "plan/plan.h"

/*
 * The path to run if `command` is a link, else NULL. A bare name means the one beside this program,
 * whatever PATH says. The caller frees it.
 */
char *link_find(const char *command);
/* The same for cordon and cordon-sh too, which become a link, unless a wall around files stands. */
char *link_or_launcher_find(const char *command);
bool link_follows(const char *command);
/* Lets the links that follow be executed from a view that does not show them. */
MUST_CHECK int links_keep_in_reach(struct error *error);

/*
 * For a program that runs a command: checks that there is one, opens the events, notes the duties.
 */
MUST_CHECK int link_begin(const struct plan *plan, struct error *error);
/* For a link that would have written the "end" event: reports, writes that, and gives 125. */
int link_refuse(const struct error *error);
/*
 * Drops every capability. Root in an image keeps the one that overrides modes, which holds only
 * for files of the one mapped user, who could change those modes anyway.
 */
MUST_CHECK int link_drop_privilege(struct error *error);
/* Gives a link that has no -p and no key's flag of its own the plan that it was handed, if any. */
MUST_CHECK int link_take_plan(struct plan *plan, struct error *error);
/*
 * Says that the keys of `programs` are enforced, and leaves the rest of the plan to the next link.
 */
void link_hand_on(struct plan *plan, unsigned programs);

/*
 * The same for a helper, which gets the share of `programs`, or with NULL none. Taking gives 1 if
 * there was one.
 */
void helper_hand_plan(const struct plan *plan, unsigned programs);
MUST_CHECK int helper_take_plan(struct plan *plan, struct error *error);

/*
 * Adds to `argv` the -p options and flags that give a program with the keys of `programs` the same
 * policy. The value of --env NAME=VALUE goes in a note, since other users can read `argv`.
 */
void plan_forward(const struct plan *plan, unsigned programs, struct strlist *argv);
/* That value, or NULL. */
const char *plan_forwarded_value(const char *name);
