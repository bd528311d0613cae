/*
 * The rules of talking to one endpoint: which URLs may be asked, and which get its authorization.
 * That goes only to the registry's own scheme, host and port. The login also goes to the token
 * service that the registry itself names.
 */
#pragma once

#include <curl/curl.h>

#include "pull/challenge.h"
#include "pull/endpoint.h"

struct pull_session {
    const struct endpoint *endpoint;
    bool plain_http;
    bool is_loopback;
    /* It is spoken to without TLS. */
    bool is_plain;
    /* Something has answered, so the scheme is settled. */
    bool has_answered;
    /* A header, or NULL. Each new one has the next number. */
    char *authorization;
    unsigned generation;
};

void pull_session_init(struct pull_session *session, const struct endpoint *endpoint,
                       bool plain_http);
void pull_session_free(struct pull_session *session);
#define AUTO_SESSION __attribute__((cleanup(pull_session_free)))

/* The URL of "manifests/..." or "blobs/..." in the repository. The caller frees it. */
char *pull_session_url(const struct pull_session *session, const char *path);
/* Whether a URL is the registry's own. */
bool pull_session_owns(const struct pull_session *session, const char *url);
/* A handle for a URL, with no authorization, or NULL if that URL must not be asked. */
CURL *pull_session_open(const struct pull_session *session, const char *url, struct error *error);
/* After a request got no answer: whether to ask again, now without TLS. */
bool pull_session_falls_back(struct pull_session *session, CURLcode code);

enum answer {
    ANSWER_GOOD,
    /* Asking again later may help. */
    ANSWER_BUSY,
    ANSWER_BAD,
};

/* Judges a request that has ended and is no redirect. Sets the error unless it is good. */
enum answer pull_session_judge(const struct pull_session *session, CURL *curl, CURLcode code,
                               const struct text *body, uint64_t *wait_ms, struct error *error);
/* Gets a new authorization that meets the registry's challenge. */
enum answer pull_session_authorize(struct pull_session *session, const struct challenge *challenge,
                                   uint64_t *wait_ms, struct error *error);
