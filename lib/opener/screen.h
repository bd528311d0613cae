/* Judging one request to an opened host, and writing the head that the server gets. Does no I/O. */
#pragma once

#include "net/http.h"
#include "net/journal.h"
#include "opener/git.h"
#include "opener/scrub.h"

/* What every connection of the opener goes by. */
struct opening {
    const struct net_rules *rules;
    bool audit;
    credential_list credentials;
    struct spellings spellings;
    struct journal *journal;
};

/* One connection, as the gateway has made it. */
struct passage {
    const struct opening *opening;
    struct net_target target;
    bool is_tls;
    /* Requests go to a proxy, with these lines added. NULL when they go to the server. */
    const char *proxy_fields;
    /* The client takes the gateway for a proxy, and would reuse the connection for other hosts. */
    bool single_request;
};

/* Whether a server may know a secret, so that what it sends is to be scrubbed. */
bool passage_has_secret(const struct passage *passage);

/* All zeroes is none. */
struct screening {
    char *method;
    char *path;
    enum git_request git;
    bool is_download;
    bool is_websocket;
    bool is_version_1_0;
    bool closes;
    bool takes_gzip;
    /* Its verdict depends on the start of its body. */
    bool needs_body;
    bool was_held;
    bool expects_continue;
    /* A header asks the server to take it for another method or path. */
    bool overrides;
    bool is_encoded;

    /* The credential that goes with it, or NULL; and how. */
    const struct credential *credential;
    struct form form;
    /* The client has sent that one's placeholder. */
    bool is_asked_for;

    /* Its strings are these, and the two above. */
    struct decision decision;
    char *advice;
    char *claimed;
    struct git_push push;
};

/* Reads a head that has been parsed, and decides unless it sets `needs_body`. */
void screen_head(struct screening *screening, const struct passage *passage,
                 const struct http_request *request);
/* Decides by the body so far. False if it needs more. */
bool screen_body(struct screening *screening, const struct passage *passage,
                 const struct text *body, bool is_whole);
/* For a request that could not be parsed, or has gone wrong since. */
void screen_refuse(struct screening *screening, const struct passage *passage,
                   enum net_reason reason);
/* Whether it may go on. */
bool screening_passes(const struct screening *screening);
/* Whether the rules, which have changed, still allow it. */
bool screening_still_passes(struct screening *screening, const struct passage *passage);
/* Writes the head for the server. Adds the credential's header to what `scrubber` looks for. */
void screen_write(const struct screening *screening, const struct passage *passage,
                  const struct http_request *request, struct scrubber *scrubber, struct text *head);
void screening_free(struct screening *screening);
