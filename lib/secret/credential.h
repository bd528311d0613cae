/* A secret's value, with where and how it may be sent. Only the finder and the opener have one. */
#pragma once

#include "base/strlist.h"
#include "base/text.h"
#include "plan/host.h"

/* The finder's notes for the opener: these, and the certificates that the user trusts, in PEM. */
#define NOTE_CREDENTIALS "credentials"
#define NOTE_SYSTEM_ROOTS "system-roots"
#define NOTE_USERS_ROOTS "users-roots"

/* Beside one of these, the user of Basic is the secret. */
#define FILLER_PASSWORDS ",x,X,x-oauth-basic"

enum {
    /* A shorter one would turn up in downloads by chance, and be cut out of them. */
    SHORTEST_SECRET = 8,
    LONGEST_SECRET = 8192,
};

/* A header with a secret in it: HEADER: BEFORE SECRET AFTER, for Basic with those three encoded. */
struct form {
    char *header;
    bool is_basic;
    char *before;
    char *after;
};

struct form form_make(const char *header, bool is_basic, const char *before, const char *after);
/* The header's value. The caller frees it. */
char *form_fill(const struct form *form, const char *secret);
void form_free(struct form *form);
#define AUTO_FORM __attribute__((cleanup(form_free)))

struct credential {
    /* The variable, or the client. */
    char *name;
    struct host_rule host;
    char *value;
    /* What the command has in its place. It is as long as the value. */
    char *placeholder;
    /* How a request without a credential gets this one. The placeholder is taken in its header too.
     */
    struct form form;
    /*
     * It is a client's: every download gets it, and nothing else does. Any other is added only to
     * the requests of git, which reads no variable.
     */
    bool is_for_downloads;
    /* Of a client's several for one host, a request gets the one with its longest leading path. */
    char *path;
};

typedef VEC(struct credential) credential_list;

void credentials_write(const credential_list *list, struct strlist *fields);
MUST_CHECK int credentials_read(credential_list *list, const struct strlist *fields,
                                struct error *error);
void credentials_free(credential_list *list);

/* Refuses what cannot be a secret. The error does not show it. */
MUST_CHECK int secret_check(const char *value, struct error *error);
/* It has the length, the alphabet and any well-known prefix of the value. The rest is the seed's.
 */
char *placeholder_make(const char *value, uint64_t seed);
