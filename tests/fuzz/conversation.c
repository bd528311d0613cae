/*
 * Whatever a client and a server say, and however it is cut up: the client never gets the secret,
 * and the server gets it only in a credential's header, in a request that is for its own host.
 */
#include <assert.h>
#include <string.h>

#include "net/settings.h"
#include "opener/conversation.h"

#define SECRET "s3cr3t/v4lue+0123"
#define PLACEHOLDER "PLACEHOLDER012345"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct opening *make_opening(void)
{
    static struct net_settings settings;
    static struct journal journal;
    static struct opening opening = {.rules = &settings.rules, .journal = &journal};
    struct error error;
    if (opening.credentials.count > 0)
        return &opening;
    static struct strlist bindings;
    static struct credential credential = {"KEY", .value = SECRET, .placeholder = PLACEHOLDER,
                                           .path = ""};
    credential.form = form_make("Authorization", true, "user:", "");
    strlist_add(&bindings, "KEY@a.test");
    assert(host_rule_parse("a.test", &credential.host, &error) == 0);
    assert(net_settings_change(&settings, true, KEY_DENY, "DELETE a.test/kept/**", &error) == 0);
    assert(net_settings_change(&settings, true, KEY_PUSH, "agent/*", &error) == 0);
    assert(net_settings_bind(&settings, &(struct plan){0}, &bindings, &error) == 0);
    vec_push(&opening.credentials, credential);
    spellings_add(&opening.spellings, SECRET, PLACEHOLDER);
    return &opening;
}

static void check_head(const struct text *sent)
{
    struct http_request request;
    const enum parse parsed = http_parse_request(sent->data, sent->length, &request);
    assert(parsed == PARSE_DONE || sent->length >= GREETING_SIZE);
    assert(parsed != PARSE_DONE || str_equal(request.host.name, "a.test"));
}

/* The input is pieces, each after a byte with its length and, in the top bit, who sends it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct conversation talk = {{make_opening(), {.name = "a.test", .port = 443}, true}};
    AUTO_TEXT struct text heard = {0};
    AUTO_TEXT struct text said = {0};
    for (struct cursor rest = cursor_over(data, size); !talk.server_has_ended;) {
        const uint64_t mark = cursor_be(&rest, 1);
        const struct cursor piece = cursor_slice(&rest, mark & 0x7f);
        text_add_n(mark & 0x80 ? &talk.from_server : &talk.from_client, piece.next, piece.left);
        text_add_n(&said, piece.next, mark & 0x80 ? 0 : piece.left);
        talk.server_has_ended = rest.overrun;
        for (bool moved = true; moved && heard.length < 1 << 20;) {
            const bool awaits_head = talk.stage <= REQUEST_HELD;
            moved = conversation_send(&talk);
            if (awaits_head && talk.to_server.length > 0)
                check_head(&talk.to_server);
            moved |= conversation_receive(&talk);
            text_add_n(&heard, talk.to_client.data, talk.to_client.length);
            text_free(&talk.to_client);
            text_free(&talk.to_server);
        }
    }
    /* A refusal repeats the client's own path. */
    assert(memmem(text_string(&heard), heard.length, SECRET, strlen(SECRET)) == NULL ||
           memmem(text_string(&said), said.length, SECRET, strlen(SECRET)) != NULL);
    conversation_free(&talk);
    return 0;
}
