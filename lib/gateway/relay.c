#include "gateway/connection.h"

enum {
    /* Before a busy connection lets the others have a turn. */
    ROUNDS = 8,
    PAUSE_MS = 250,
};

/* What max-sent still lets this connection send. */
static uint64_t allowance(const struct connection *connection)
{
    const struct gateway *gateway = connection->gateway;
    const uint64_t most = gateway->settings->max_sent;
    const uint64_t sent = gateway->config->tally->sent;
    return connection->route == ROUTE_PUBLISHED ? UINT64_MAX : sent < most ? most - sent : 0;
}

static enum flow_step object(struct connection *connection, enum net_reason reason,
                             const char *claimed)
{
    if (connection_judge(connection, (struct net_verdict){reason, NULL}, claimed))
        connection->inspector.stage = INSPECT_OPEN;
    return FLOW_MOVED;
}

/*
 * The client's head stays in its stream until the whole of the new one is out, and the inspector
 * moves on only then. After a short write the same head is made again, so nothing is buffered.
 */
static enum flow_step replace_head(struct connection *connection, const struct text *head,
                                   size_t replaced)
{
    if (connection->head_sent == 0 && replaced > allowance(connection))
        return object(connection, REASON_SENT, NULL);
    enum flow_step step =
        stream_send(&connection->server, head->data, head->length, &connection->head_sent);
    if (connection->head_sent < head->length)
        return step;
    connection->head_sent = 0;
    connection->client.taken += replaced;
    return stream_discard(&connection->client, replaced) ? FLOW_MOVED : FLOW_SENDER_FAILED;
}

static enum flow_step inspect_next(struct connection *connection)
{
    if (!connection->server.writable || inspect_awaits_reply(&connection->inspector))
        return FLOW_BLOCKED;
    struct peeked next = stream_peek(&connection->client);
    if (next.step != FLOW_MOVED)
        return next.step;

    struct inspector after = connection->inspector;
    AUTO_TEXT struct text head = {0};
    struct inspection result = inspect(&after, next.bytes, next.length, &head);
    if (result.reason != REASON_RULE)
        return object(connection, result.reason, result.claimed);
    if (result.cleared == 0 && result.replaced == 0) {
        if (after.protocol != PROTOCOL_UNKNOWN_YET || after.paused)
            return stream_await_more(&connection->client);
        if (connection->deadline == 0)
            connection_enter(connection, RELAYING, PAUSE_MS);
        stream_set_aside(&connection->client);
        return FLOW_BLOCKED;
    }
    const uint64_t before = connection->client.taken;
    enum flow_step step =
        result.replaced ? replace_head(connection, &head, result.replaced) : FLOW_MOVED;
    if (connection->client.taken - before == result.replaced) {
        connection->inspector = after;
        connection->cleared = result.cleared;
    }
    return step;
}

static enum flow_step send_next(struct connection *connection)
{
    struct stream *client = &connection->client;
    const bool open = connection->inspector.stage == INSPECT_OPEN;
    if (client->pipe != NULL)
        return stream_move(client, &connection->server, 0);
    if (!open && connection->cleared == 0)
        return inspect_next(connection);

    uint64_t limit = allowance(connection);
    if (limit == 0) {
        enum flow_step step = stream_peek(client).step;
        return step == FLOW_MOVED ? object(connection, REASON_SENT, NULL) : step;
    }
    const uint64_t before = client->taken;
    enum flow_step step =
        stream_move(client, &connection->server,
                    open || limit < connection->cleared ? limit : connection->cleared);
    connection->cleared -= open ? 0 : client->taken - before;
    return step;
}

static enum flow_step upward(struct connection *connection)
{
    const uint64_t before = connection->client.taken;
    const uint64_t left = allowance(connection);
    enum flow_step step = send_next(connection);
    const uint64_t sent = connection->client.taken - before;
    if (connection->route != ROUTE_PUBLISHED)
        connection->gateway->config->tally->sent += sent < left ? sent : left;
    return step;
}

static enum flow_step downward(struct connection *connection)
{
    struct stream *server = &connection->server;
    if (inspect_awaits_reply(&connection->inspector) && server->pipe == NULL) {
        struct peeked reply = stream_peek(server);
        if (reply.step != FLOW_MOVED)
            return reply.step;
        inspect_reply(&connection->inspector, reply.bytes, reply.length);
        if (inspect_awaits_reply(&connection->inspector) &&
            stream_await_more(server) == FLOW_BLOCKED)
            return FLOW_BLOCKED;
    }
    return stream_move(server, &connection->client, UINT64_MAX);
}

/* Acts on the end of one direction. Returns whether anything happened. */
static bool settle(struct connection *connection, struct stream *from, struct stream *to,
                   enum flow_step step)
{
    if (step == FLOW_MOVED || step == FLOW_BLOCKED)
        return step == FLOW_MOVED;
    stream_finish(from);
    if (connection->refusal != NULL)
        connection_refuse(connection);
    else if (step == FLOW_SENDER_FAILED)
        connection_close(connection, true);
    else if (to->finished ||
             (from == &connection->server && inspect_awaits_reply(&connection->inspector)))
        connection_close(connection, step == FLOW_RECEIVER_FAILED && from == &connection->server);
    else if (step == FLOW_ENDED)
        shutdown(to->watcher.fd, SHUT_WR);
    return true;
}

void relay_step(struct connection *connection)
{
    struct stream *client = &connection->client;
    struct stream *server = &connection->server;
    for (int round = 0; round < ROUNDS; round++) {
        bool moved = !client->finished && settle(connection, client, server, upward(connection));
        if (connection->stage == RELAYING && !server->finished)
            moved |= settle(connection, server, client, downward(connection));
        if (!moved || connection->stage != RELAYING)
            return;
    }
    /* One of the two is ready, or nothing is left to do until it is. */
    loop_again(connection->gateway->loop, &client->watcher, STREAM_EVENTS);
    loop_again(connection->gateway->loop, &server->watcher, STREAM_EVENTS);
}
