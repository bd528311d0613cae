/* The places to ask for an image, from the settings of the user's other container tools. */
#pragma once

#include "base/strlist.h"
#include "store/reference.h"

struct endpoint {
    /* With a host. */
    struct reference reference;
    bool is_mirror;
    /* Its settings gave it as an http:// URL. */
    bool is_plain;

    /* From login.h. Each may be NULL. */
    char *user;
    char *password;
    char *refresh_token;
    /* From wall.h: files, each of which may be NULL. */
    char *authorities;
    char *certificate;
    char *key;
};

/* In the order in which to try them. */
typedef VEC(struct endpoint) endpoint_list;

/* There is no built-in registry, so this fails for a short name if the settings have none. */
MUST_CHECK int endpoints_find(const struct reference *reference, const struct strlist *mirrors,
                              endpoint_list *endpoints, struct error *error);
void endpoints_free(endpoint_list *endpoints);
#define AUTO_ENDPOINTS __attribute__((cleanup(endpoints_free)))

/* A path in $XDG_CONFIG_HOME or ~/.config. The caller frees it. */
char *user_config_path(const char *name) __attribute__((returns_nonnull));
/* NULL if the variable is unset or empty. */
const char *variable_get(const char *name);
