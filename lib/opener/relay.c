#include "opener/relay.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "gateway/tls.h"
#include "net/sockets.h"

enum {
    /* Before a busy connection lets the others have a turn. */
    ROUNDS = 8,
    /* For a handshake, and for a peer to take the last bytes and hang up. */
    PATIENCE_MS = 30000,
    /* OpenSSL needs twice the memory during one, and a burst gains nothing from more at a time. */
    MOST_HANDSHAKES = 32,
};

void relay_make_room(struct relay *relay)
{
    relay->opener->handshakes -= relay->counts_as_handshake;
    relay->counts_as_handshake = false;
}

void relay_close(struct relay *relay, bool reset)
{
    struct opener *opener = relay->opener;
    const struct net_target *target = &relay->conversation.passage.target;
    relay_make_room(relay);
    opener->waiting -= relay->is_waiting;
    conversation_free(&relay->conversation);
    const struct net_verdict now = net_decide(opener->opening.rules, target);
    journal_write(
        opener->opening.journal,
        &(struct decision){.event = "connect",
                           .target = *target,
                           .verdict = relay->reason != REASON_RULE
                                          ? (struct net_verdict){relay->reason, NULL, now.denial}
                                          : (struct net_verdict){REASON_RULE, now.rule},
                           .failure = relay->failure,
                           .is_opened = true,
                           .harmless = relay->is_revoked,
                           .sent = relay->sent,
                           .received = relay->server.received});
    /* The gateway may have yet to close its copies, and until then they would stay in the loop. */
    loop_remove(opener->loop, &relay->client.watcher);
    loop_remove(opener->loop, &relay->server.watcher);
    side_close(&relay->client, reset);
    side_close(&relay->server, reset);
    TAILQ_REMOVE(&opener->open, relay, link);
    TAILQ_INSERT_TAIL(&opener->closed, relay, link);
    opener->tally->opened--;
}

void relay_free(struct relay *relay)
{
    text_free(&relay->start);
    free(relay->proxy_fields);
    free(relay->failure);
    free(relay);
}

static bool begin(struct relay *relay, uint8_t first_byte)
{
    struct opener *opener = relay->opener;
    relay->has_begun = true;
    relay->conversation.passage.is_tls = first_byte == TLS_HANDSHAKE;
    if (first_byte != TLS_HANDSHAKE)
        return true;
    relay->counts_as_handshake = true;
    opener->handshakes++;
    SSL *outward = SSL_new(opener->as_client);
    SSL *inward = SSL_new(opener->as_server);
    if (outward == NULL || inward == NULL)
        out_of_memory();
    SSL_set_connect_state(outward);
    SSL_set_accept_state(inward);
    SSL_set_app_data(inward, relay);
    SSL_set_hostflags(outward, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    const bool is_named = SSL_set_tlsext_host_name(outward, relay->name) == 1 &&
                          SSL_set1_host(outward, relay->name) == 1;
    const bool has_outward = side_use_tls(&relay->server, outward);
    /* The server works on its hello while this works on the client's. */
    if (is_named && has_outward)
        side_send(&relay->server, &(struct text){0});
    return side_use_tls(&relay->client, inward) && is_named && has_outward;
}

static void fail_with(struct relay *relay, const char *what, const char *why)
{
    if (relay->failure != NULL)
        return;
    relay->failure = str_format("%s: %s", what, why ? why : "it hung up");
    AUTO_FREE char *target = net_target_format(&relay->conversation.passage.target);
    AUTO_FREE char *line = str_format("cannot reach %s: %s", target, relay->failure);
    relay->opener->remark(relay->opener->context, line);
}

static void check_handshakes(struct relay *relay)
{
    const struct side *server = &relay->server;
    const int alert = ERR_GET_REASON(relay->client.failure) - SSL_AD_REASON_OFFSET;
    if (alert == SSL_AD_UNKNOWN_CA || alert == SSL_AD_BAD_CERTIFICATE ||
        alert == SSL_AD_CERTIFICATE_UNKNOWN)
        fail_with(relay, "the client does not trust this run's certificate",
                  "have it read the file that SSL_CERT_FILE names");
    if (server->tls == NULL || !server->has_ended || relay->sent > 0 || relay->failure != NULL ||
        side_is_ready(server))
        return;
    const long verdict = SSL_get_verify_result(server->tls);
    if (verdict != X509_V_OK)
        fail_with(relay, "its certificate is not trusted", X509_verify_cert_error_string(verdict));
    else
        fail_with(relay, "TLS failed",
                  server->failure ? ERR_reason_error_string(server->failure) : NULL);
    relay->conversation.server_failure = relay->failure;
}

static bool upward(struct relay *relay)
{
    struct conversation *conversation = &relay->conversation;
    struct tally *tally = relay->opener->tally;
    const bool is_over = conversation->end != CONVERSATION_GOES_ON;
    bool moved = side_send(&relay->server, &(struct text){0});
    if (relay->server.unsent.length > 0 && !is_over)
        return moved;
    if (conversation->from_client.length < GREETING_SIZE)
        moved |= side_receive(&relay->client, &conversation->from_client);
    /* Nothing goes to a server before its certificate has been verified. */
    if (!side_is_ready(&relay->server) && conversation->server_failure == NULL && !is_over)
        return moved;
    moved |= conversation_send(conversation);
    const size_t length = conversation->to_server.length;
    if (length > 0 &&
        atomic_fetch_add(&tally->sent, length) + length > relay->opener->settings.max_sent) {
        text_free(&conversation->to_server);
        conversation_refuse(conversation, REASON_SENT);
    }
    relay->sent += conversation->to_server.length;
    side_send(&relay->server, &conversation->to_server);
    return moved;
}

static bool downward(struct relay *relay)
{
    struct conversation *conversation = &relay->conversation;
    struct side *server = &relay->server;
    bool moved = side_send(&relay->client, &conversation->to_client);
    if (relay->client.unsent.length > 0 || conversation->end != CONVERSATION_GOES_ON)
        return moved;
    if (conversation->from_server.length < GREETING_SIZE)
        moved |= side_receive(server, &conversation->from_server);
    check_handshakes(relay);
    conversation->server_has_ended = server->has_ended;
    conversation->server_was_reset = server->was_reset;
    moved |= conversation_receive(conversation);
    side_send(&relay->client, &conversation->to_client);
    return moved;
}

bool relay_owes_server(const struct relay *relay)
{
    const struct conversation *conversation = &relay->conversation;
    const bool is_held_up = !side_is_ready(&relay->server) || conversation->stage == REQUEST_DONE;
    return conversation->end == CONVERSATION_GOES_ON && !relay->server.is_deaf &&
           !relay->server.has_ended &&
           (relay->server.unsent.length > 0 ||
            (relay->client.readable && !relay->client.has_ended) ||
            (is_held_up && conversation->from_client.length > 0));
}

/* Passes on the end of either side. */
static void settle(struct relay *relay, bool has_moved)
{
    const struct conversation *conversation = &relay->conversation;
    struct side *client = &relay->client;
    const bool is_over = conversation->end != CONVERSATION_GOES_ON;
    if (side_is_ready(client) && side_is_ready(&relay->server))
        relay_make_room(relay);
    /* Without TLS, a client may say that it has finished sending and still wait for its answer. */
    const bool has_left =
        client->is_deaf ||
        (client->has_ended && (client->tls != NULL || conversation->stage != REQUEST_DONE));
    /* A reset would destroy what is on its way, so each peer is left to hang up first. */
    if (conversation->end == CONVERSATION_CLOSES)
        side_shut(client);
    if (has_left && !is_over && !relay_owes_server(relay))
        side_shut(&relay->server);

    if (conversation->end == CONVERSATION_BREAKS && client->unsent.length == 0)
        relay_close(relay, true);
    else if (is_over
                 ? has_left || (client->has_ended && client->is_shut)
                 : has_left && !relay_owes_server(relay) && conversation->reply.stage != REPLY_HEAD)
        relay_close(relay, false);
    else if (!is_over && !has_left && side_is_ready(client) && side_is_ready(&relay->server))
        relay->deadline = 0;
    else if (has_moved || relay->deadline == 0)
        relay->deadline = now_ms() + PATIENCE_MS;
}

static void wait_for_turn(struct relay *relay)
{
    relay->is_waiting = true;
    relay->opener->waiting++;
}

void relay_pump(struct relay *relay)
{
    uint8_t first;
    if (relay->is_waiting)
        return;
    if (!relay->has_begun) {
        const ssize_t length = recv(relay->client.watcher.fd, &first, 1, MSG_PEEK);
        if (length < 0 && !relay->client.hung_up)
            return;
        if (relay->opener->handshakes >= MOST_HANDSHAKES) {
            wait_for_turn(relay);
            return;
        }
        if (length <= 0 || !begin(relay, first)) {
            relay_close(relay, true);
            return;
        }
    }
    int rounds = 0;
    for (bool moved = true; moved && rounds < ROUNDS; rounds += moved) {
        moved = upward(relay);
        moved |= downward(relay);
    }
    if (rounds < ROUNDS) {
        settle(relay, rounds > 0);
        return;
    }
    loop_again(relay->opener->loop, &relay->client.watcher, SIDE_EVENTS);
    loop_again(relay->opener->loop, &relay->server.watcher, SIDE_EVENTS);
}

static void client_ready(struct watcher *watcher, uint32_t events)
{
    struct relay *relay = CONTAINER_OF(watcher, struct relay, client.watcher);
    side_note(&relay->client, events);
    relay_pump(relay);
}

static void server_ready(struct watcher *watcher, uint32_t events)
{
    struct relay *relay = CONTAINER_OF(watcher, struct relay, server.watcher);
    side_note(&relay->server, events);
    relay_pump(relay);
}

void relay_open(struct opener *opener, const struct opened *opened, const int sockets[2])
{
    struct relay *relay = mem_alloc(sizeof(*relay));
    relay->opener = opener;
    relay->client = (struct side){{sockets[0], client_ready}, .readable = true, .writable = true};
    relay->server = (struct side){{sockets[1], server_ready}, .writable = true};
    relay->deadline = now_ms() + PATIENCE_MS;
    const bool is_named =
        host_name_canonical(opened->name, strnlen(opened->name, HOST_NAME_SIZE), relay->name);
    if (opened->goes_to_proxy)
        relay->proxy_fields = str_copy_n(
            opened->proxy_fields, strnlen(opened->proxy_fields, sizeof(opened->proxy_fields)));
    if (!is_named)
        *relay->name = '\0';
    relay->conversation.passage = (struct passage){
        .opening = &opener->opening,
        .target = {opened->address, relay->name, opened->address != 0, .port = opened->port},
        .proxy_fields = relay->proxy_fields,
        .single_request = opened->single_request,
    };
    relay->had_rule =
        net_decide(opener->opening.rules, &relay->conversation.passage.target).rule != NULL;
    TAILQ_INSERT_TAIL(&opener->open, relay, link);
    if (!is_named || loop_add(opener->loop, &relay->client.watcher, SIDE_EVENTS) < 0 ||
        loop_add(opener->loop, &relay->server.watcher, SIDE_EVENTS) < 0) {
        relay_close(relay, true);
        return;
    }
    text_add_n(&relay->start, opened->start, opened->start_length);
    wait_for_turn(relay);
}

static void admit(struct relay *relay)
{
    struct text *start = &relay->start;
    relay->is_waiting = false;
    relay->opener->waiting--;
    if (start->length > 0 && !begin(relay, (uint8_t)*start->data)) {
        relay_close(relay, true);
        return;
    }
    if (start->length > 0)
        side_feed(&relay->client, start->data, start->length, &relay->conversation.from_client);
    text_free(start);
    relay_pump(relay);
}

void relays_admit(struct opener *opener)
{
    for (struct relay *each = TAILQ_FIRST(&opener->open), *next;
         each != NULL && opener->waiting > 0 && opener->handshakes < MOST_HANDSHAKES; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->is_waiting)
            admit(each);
    }
}
