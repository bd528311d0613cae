/*
 * All that a client and an opened host say to each other, in the clear: one request and its answer
 * at a time. Does no I/O. The owner adds to the two `from_` texts, and empties the two `to_` texts.
 */
#pragma once

#include "opener/reply.h"

enum request_stage {
    REQUEST_HEAD,
    /* It waits for enough of the body to be judged. */
    REQUEST_HELD,
    REQUEST_BODY,
    REQUEST_DONE,
};

enum conversation_end {
    CONVERSATION_GOES_ON,
    /* Once the client has what is due to it. */
    CONVERSATION_CLOSES,
    /* The client must not take what it has for a whole answer. */
    CONVERSATION_BREAKS,
};

/* All zeroes but for the passage. */
struct conversation {
    struct passage passage;
    struct text from_client, to_server;
    struct text from_server, to_client;
    bool server_has_ended;
    bool server_was_reset;
    /* Why the server cannot be spoken to, or NULL. The first request is told. */
    const char *server_failure;
    enum conversation_end end;

    enum request_stage stage;
    struct screening screening;
    struct body body;
    /* In REQUEST_HELD. */
    struct text head;
    struct text contents;
    struct reply reply;
    struct scrubber scrubber;
};

/* Each moves what it can in one direction, and gives whether there was anything. */
bool conversation_send(struct conversation *conversation);
bool conversation_receive(struct conversation *conversation);
/* Ends it with a denial that no single request has earned. */
void conversation_refuse(struct conversation *conversation, enum net_reason reason);
/* After a change of the rules. */
void conversation_judge_again(struct conversation *conversation);
/* Records a request that is under way. */
void conversation_free(struct conversation *conversation);
