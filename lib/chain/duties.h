/*
 * No rule that restricts the command goes unenforced. Each link notes those of its policy as
 * duties, and meets the ones that it enforces. The last link refuses to go on while any is left.
 */
#pragma once

#include "plan/plan.h"

/* Notes each restricting rule and each flag, unless a link before has met it. */
void duties_note(const struct plan *plan);
/* Meets the rules whose key is for any of `programs`, or those with one key. */
void duties_meet(const struct plan *plan, unsigned programs);
void duties_meet_key(const struct plan *plan, enum key key);
void duty_meet_rule(const struct rule *rule);
/* Meets the rules that only narrow a gate, for a command that has no network at all. */
void duties_meet_without_network(const struct plan *plan);
bool duty_is_met(const struct rule *rule);

/* A duty that no rule states and nothing excuses. `refusal` is the message if it is left. */
void duty_note(const char *name, const char *refusal);
void duty_meet(const char *name);

/* Adds to the refusal of each duty that is owed now. */
void duties_advise(const char *advice);

/* Just before the command starts. */
MUST_CHECK int duties_check(struct error *error);
