#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gateway/connection.h"
#include "net/request.h"

enum {
    /* A command must not bury the user in questions, nor fill memory with the answers. */
    MOST_QUESTIONS = 8,
    MOST_DECLINED = 1024,
};

bool asking_begin(struct connection *connection, struct net_verdict *verdict)
{
    struct gateway *gateway = connection->gateway;
    const struct net_target target = connection_target(connection);
    /* There is no line for an address that no rule can reach. */
    AUTO_FREE char *line = net_narrow_advice(&gateway->settings->rules, &target, verdict->reason)
                               ?: net_advice(&target, verdict->reason);
    if (gateway->asker.fd < 0 || line == NULL || connection->stage == ASKING ||
        connection->stage >= RELAYING)
        return false;
    if (strlist_has(&gateway->declined, line))
        verdict->reason = REASON_DECLINED;
    if (verdict->reason == REASON_DECLINED || gateway->declined.count >= MOST_DECLINED)
        return false;
    if (!strlist_has(&gateway->questions, line)) {
        if (gateway->questions.count == MOST_QUESTIONS ||
            !talk_say(gateway->asker.fd, TALK_QUESTION, 0, line))
            return false;
        strlist_add(&gateway->questions, line);
    }
    free(connection->question);
    connection->question = str_copy(line);
    connection->verdict = *verdict;
    connection_enter(connection, ASKING, 0);
    return true;
}

/* Its greeting has only been looked at, so it can be taken from the start. */
static void begin_again(struct connection *connection)
{
    const struct endpoint destination = connection->destination;
    connection->route = ROUTE_NAME;
    connection->host = (struct authority){destination.address, true, destination.port, ""};
    connection->inspector = (struct inspector){&connection->host};
    connection->verdict = (struct net_verdict){0};
    connection->pinned = connection->address = 0;
    connection->connect_length = 0;
    connection_enter(connection, GREETING, 0);
    loop_again(connection->gateway->loop, &connection->client.watcher, STREAM_EVENTS);
    route_begin(connection, LISTENER_GATE);
}

static void settle(struct gateway *gateway, const char *line, enum answer answer)
{
    const bool private = str_after(line, "allow-private") != NULL;
    const char *value = strchr(line, '=') + 2;
    struct error error;
    if (answer == ANSWER_NO)
        strlist_add(&gateway->declined, line);
    if (answer == ANSWER_FOR_RUN &&
        gateway_change(gateway, true, private ? KEY_ALLOW_PRIVATE : KEY_ALLOW, value, &error) < 0)
        answer = ANSWER_NONE;
    for (struct connection *each = TAILQ_FIRST(&gateway->open), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->stage != ASKING || !str_equal(each->question, line))
            continue;
        if (answer == ANSWER_FOR_RUN ||
            (answer == ANSWER_ONCE &&
             net_rules_add(&each->once, value, private, "--ask", &error) == 0))
            begin_again(each);
        else
            connection_judge(each, (struct net_verdict){REASON_DECLINED}, NULL);
    }
}

/* The answers come in the order of the questions. */
void asking_hear(struct watcher *asker, uint32_t events)
{
    (void)events;
    struct gateway *gateway = CONTAINER_OF(asker, struct gateway, asker);
    const struct talk talk = talk_receive(asker->fd, NULL);
    if (talk.kind != TALK_ANSWER) {
        loop_remove(gateway->loop, asker);
        close(fd_take(&asker->fd));
    }
    struct strlist *questions = &gateway->questions;
    for (bool more = true; more && questions->count > 0; more = asker->fd < 0) {
        AUTO_FREE char *line = questions->items[0];
        memmove(questions->items, questions->items + 1, questions->count-- * sizeof(char *));
        settle(gateway, line,
               asker->fd >= 0 && str_equal(line, talk.text) ? (enum answer)talk.number
                                                            : ANSWER_NONE);
    }
}
