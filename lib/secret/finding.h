/* What cordon-secrets collects: credentials for the opener, and an answer for the gate. */
#pragma once

#include "plan/secret.h"
#include "secret/credential.h"

/* All zeroes is empty. */
struct finding {
    /* Only the hosts are wanted, so no command is run and no value is checked. */
    bool is_dry;
    /* The policy has push rules. */
    bool pushes;
    credential_list credentials;
    /* The records of net/secrets.h. None holds a value. */
    struct strlist answer;
    /* Why a client's credential was passed over, or "". */
    struct error skipped;
};

void finding_free(struct finding *finding);

/* Reads the value of a rule that names one. Gives 0 if it is optional and missing. */
MUST_CHECK int finding_add_rule(struct finding *finding, const struct secret_rule *rule,
                                struct error *error);
/*
 * Adds what a client sends to an https URL, unless an earlier call has named that URL. It takes the
 * form. Gives the placeholder, or NULL.
 */
const char *finding_add_login(struct finding *finding, const char *client, const char *url,
                              struct form form, const char *value);
/* The same for a user and a password, of which either may be the secret. */
void finding_add_basic(struct finding *finding, const char *client, const char *url,
                       const char *user, const char *password);
/* Gives the command a variable. */
void finding_set(struct finding *finding, const char *name, const char *value);
/* Last: has each of the caller's variables that holds a value hold the placeholder. */
void finding_mask_variables(struct finding *finding);

/* The output of a shell line that runs in `directory`, or with NULL here. The caller frees it. */
char *finding_run(const char *line, const char *directory, bool is_silent, struct error *error);
