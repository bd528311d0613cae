/*
 * Asking cordon-secrets about a policy's secrets. It alone reads their values, and for a run it
 * then becomes the opener, so the asker never holds one that was not in its environment already.
 */
#pragma once

#include "net/settings.h"

/* Its notes: a file for its answer, and what it is to do. */
#define NOTE_SECRETS_ANSWER "secrets-answer"
#define NOTE_SECRETS_TASK "secrets-task"
/* For the gateway and the opener: the list for net_settings_bind. */
#define NOTE_BINDINGS "bindings"
/* The tasks: to read the values and go on; to say where they would go; that for every client. */
#define SECRETS_OPEN "open"
#define SECRETS_LIST "list"
#define SECRETS_SURVEY "survey"

/* The answer is strings that start with one of these. */
/* As net_settings_bind takes it. */
#define SECRETS_BINDING "binding:"
/* NAME=VALUE: for the command; to be added to what the command has; in place of the caller's. */
#define SECRETS_SET "set:"
#define SECRETS_APPEND "append:"
#define SECRETS_MASK "mask:"
/* A file that holds a value. */
#define SECRETS_HIDE "hide:"
/* A host whose downloads get a credential without the client's help. */
#define SECRETS_SERVED "served:"
/* Maven's settings without their servers. */
#define SECRETS_MAVEN "maven:"

/* Makes the file for the answer. */
MUST_CHECK int secrets_answer_open(struct error *error);
void secrets_answer_read(int fd, struct strlist *answer);
/* Adds what follows `kind` in each record of that kind. */
void secrets_select(const struct strlist *answer, const char *kind, struct strlist *texts);

/* For a task other than SECRETS_OPEN. */
MUST_CHECK int secrets_bindings(const struct plan *plan, const char *task, struct strlist *bindings,
                                struct error *error);
/* net_settings_bind, for a program that runs nothing. */
MUST_CHECK int secrets_foresee(struct net_settings *settings, const struct plan *plan,
                               struct error *error);
