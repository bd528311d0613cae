/* A user as the image's own /etc/passwd and /etc/group describe it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct user {
    uid_t uid;
    gid_t gid;
    char *home;
    VEC(gid_t) groups;
};

void user_free(struct user *user);
#define AUTO_USER __attribute__((cleanup(user_free)))

/* `spec` is USER[:GROUP], by name or number, or NULL for this process's user. */
MUST_CHECK int user_find(const char *spec, struct user *user, struct error *error);
/* Takes the user's ids, and first gives it the standard streams, so /dev/stdout can be opened. */
MUST_CHECK int user_become(const struct user *user, struct error *error);
