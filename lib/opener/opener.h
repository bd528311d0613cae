/*
 * The opener: the one process of a run that holds its secrets. It takes the connections to opened
 * hosts from the gateway, both sockets ready made, so it needs neither files nor the network.
 *
 *     command --TLS, under the run's CA-- opener --TLS, verified-- server
 */
#pragma once

#include <openssl/ssl.h>
#include <sys/queue.h>

#include "gateway/opened.h"
#include "net/settings.h"
#include "opener/issuer.h"
#include "opener/screen.h"
#include "opener/trust.h"

TAILQ_HEAD(relays, relay);

struct opener {
    /* The owner sets these, and the opening's credentials and journal. */
    struct net_settings settings;
    struct opening opening;
    struct trust trust;
    struct tally *tally;
    int loop;
    /* Hears of a failure that the client will not explain. */
    void (*remark)(void *context, const char *line);
    void *context;

    struct issuer issuer;
    SSL_CTX *as_server;
    SSL_CTX *as_client;
    struct relays open, closed;
    size_t handshakes, waiting;
    uint64_t next_sweep;
};

MUST_CHECK int opener_start(struct opener *opener, struct error *error);
/* Does ahead of time what OpenSSL would do at the first connection. */
void opener_warm_up(struct opener *opener);
/* One turn of the loop. */
MUST_CHECK int opener_turn(struct opener *opener, struct error *error);
/* After a change of the rules: ends what they no longer allow. */
void opener_judge_again(struct opener *opener);
/* Delivers what the command sent before it ended. Gives whether all of it was taken in time. */
bool opener_finish(struct opener *opener);
