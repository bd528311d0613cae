/* What a registry's WWW-Authenticate header asks for. Pure. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

/* All zeroes asks for nothing. */
struct challenge {
    bool basic;
    bool bearer;
    /* Of the first Bearer challenge. */
    struct text realm;
    struct text service;
};

/* Adds what one header's value says, which may be several challenges. */
void challenge_parse(struct cursor value, struct challenge *challenge);
void challenge_free(struct challenge *challenge);

/* Whether a token can go in a header as it is. */
bool token_is_safe(const char *token);
