#include "opener/conversation.h"

#include <string.h>

enum {
    FORBIDDEN = 403,
    BAD_GATEWAY = 502,
};

static void record(struct conversation *self)
{
    struct decision *decision = &self->screening.decision;
    decision->status = self->reply.status;
    decision->failure = self->reply.failure;
    /* The path is the client's, but a server may have told it a secret in some new spelling. */
    if (self->screening.path != NULL && self->scrubber.spellings != NULL)
        scrub_in_place(&self->scrubber, self->screening.path, strlen(self->screening.path));
    if (decision->event != NULL)
        journal_write(self->passage.opening->journal, decision);
    screening_free(&self->screening);
    reply_free(&self->reply);
    text_free(&self->head);
    text_free(&self->contents);
    self->stage = REQUEST_HEAD;
}

static void answer(struct conversation *self, unsigned status, const char *line)
{
    const struct screening *screening = &self->screening;
    AUTO_TEXT struct text report = {0};
    if (self->reply.status != 0) {
        self->end = CONVERSATION_BREAKS;
    } else if (screening->decision.reference != NULL && screening->push.wants_report) {
        git_write_refusal(&screening->push, line, &report);
        text_addf(&self->to_client,
                  "HTTP/1.1 200 OK\r\nContent-Type: application/x-git-receive-pack-result\r\n"
                  "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                  report.length, report.data);
    } else {
        http_write_refusal(status, line, &self->to_client);
    }
    if (self->end == CONVERSATION_GOES_ON)
        self->end = CONVERSATION_CLOSES;
    record(self);
}

static void deny(struct conversation *self)
{
    AUTO_FREE char *description = decision_describe(&self->screening.decision);
    AUTO_FREE char *line = str_format("egressctl %s", description);
    answer(self, FORBIDDEN, line);
}

void conversation_refuse(struct conversation *self, enum net_reason reason)
{
    screen_refuse(&self->screening, &self->passage, reason);
    deny(self);
}

static void give_up(struct conversation *self, const char *why)
{
    AUTO_FREE char *target = net_target_format(&self->passage.target);
    AUTO_FREE char *line = str_format("egressctl cannot reach %s: %s", target, why);
    self->reply.failure = why;
    answer(self, BAD_GATEWAY, line);
}

/* Acts on the verdict. */
static void release(struct conversation *self, const struct http_request *request)
{
    if (!screening_passes(&self->screening)) {
        deny(self);
        return;
    }
    if (self->server_failure != NULL) {
        self->screening.decision.secret = NULL;
        give_up(self, self->server_failure);
        return;
    }
    const bool has_secret = passage_has_secret(&self->passage);
    self->scrubber.spellings = has_secret ? &self->passage.opening->spellings : NULL;
    screen_write(&self->screening, &self->passage, request, &self->scrubber, &self->to_server);
    body_add(self->body.framing, &self->to_server, self->contents.data, self->contents.length);
    self->reply = (struct reply){REPLY_HEAD, has_secret ? &self->scrubber : NULL};
    self->stage = REQUEST_BODY;
}

static void take_head(struct conversation *self, struct cursor *input)
{
    struct http_request request;
    const enum parse parsed = http_parse_request(input->next, input->left, &request);
    if (parsed == PARSE_BAD)
        conversation_refuse(self, http_is_version_2(input->next, input->left) ? REASON_HTTP2
                                                                              : REASON_MALFORMED);
    if (parsed != PARSE_DONE)
        return;
    const uint8_t *head = cursor_take(input, request.length);
    screen_head(&self->screening, &self->passage, &request);
    self->body =
        body_start(request.chunked ? FRAMING_CHUNKS : FRAMING_LENGTH, request.content_length);
    if (!self->screening.needs_body) {
        release(self, &request);
        return;
    }
    text_add_n(&self->head, head, request.length);
    text_add(&self->to_client,
             self->screening.expects_continue ? "HTTP/1.1 100 Continue\r\n\r\n" : "");
    self->stage = REQUEST_HELD;
}

/* Git takes an answer only after it has sent the whole of its push. */
static void judge_held(struct conversation *self, bool is_whole)
{
    struct screening *screening = &self->screening;
    struct http_request request;
    if (screening->needs_body && !screen_body(screening, &self->passage, &self->contents, is_whole))
        return;
    if (screening->decision.reference != NULL && !is_whole)
        text_free(&self->contents);
    else if (http_parse_request(self->head.data, self->head.length, &request) == PARSE_DONE)
        release(self, &request);
}

static void take_body(struct conversation *self, struct cursor *input)
{
    const bool is_held = self->stage == REQUEST_HELD;
    struct cursor piece;
    enum parse parsed;
    while ((parsed = body_peek(&self->body, input, &piece)) == PARSE_MORE && piece.left > 0) {
        body_add(is_held ? FRAMING_LENGTH : self->body.framing,
                 is_held ? &self->contents : &self->to_server, piece.next, piece.left);
        body_take(&self->body, input, piece.left);
    }
    if (parsed == PARSE_BAD) {
        conversation_refuse(self, REASON_MALFORMED);
    } else if (is_held) {
        judge_held(self, parsed == PARSE_DONE);
    } else if (parsed == PARSE_DONE) {
        body_add_end(self->body.framing, &self->to_server);
        self->stage = REQUEST_DONE;
    }
}

/* Once both the request and its answer are whole, the next may come. */
static void move_on(struct conversation *self)
{
    if (self->reply.stage != REPLY_DONE || (self->stage != REQUEST_DONE && !self->reply.closes))
        return;
    if (self->reply.closes)
        self->end = CONVERSATION_CLOSES;
    record(self);
}

bool conversation_send(struct conversation *self)
{
    struct cursor input = cursor_over(text_string(&self->from_client), self->from_client.length);
    const enum request_stage first = self->stage;
    if (self->stage == REQUEST_HEAD && input.left > 0 && self->end == CONVERSATION_GOES_ON)
        take_head(self, &input);
    if (self->stage == REQUEST_HELD && (input.left > 0 || first != REQUEST_HELD))
        take_body(self, &input);
    if (self->stage == REQUEST_BODY)
        take_body(self, &input);
    if (self->reply.stage == REPLY_FRAMES)
        text_add_n(&self->to_server, input.next, input.left);
    if (self->reply.stage == REPLY_FRAMES || self->end != CONVERSATION_GOES_ON)
        cursor_take(&input, input.left);
    const size_t taken = self->from_client.length - input.left;
    text_drop(&self->from_client, taken);
    move_on(self);
    return taken > 0 || self->stage != first;
}

bool conversation_receive(struct conversation *self)
{
    if (self->end != CONVERSATION_GOES_ON || self->server_failure != NULL)
        return false;
    if (self->reply.stage == REPLY_NONE || self->reply.stage == REPLY_DONE) {
        /* A client tries again when an idle connection closes, and nobody has asked for these. */
        if (self->server_has_ended || self->from_server.length > 0)
            self->end = CONVERSATION_CLOSES;
        return self->end != CONVERSATION_GOES_ON;
    }
    struct cursor input = cursor_over(text_string(&self->from_server), self->from_server.length);
    const size_t before = self->to_client.length;
    const bool is_silent = self->reply.stage == REPLY_HEAD && input.left == 0;
    /* Only the end of the connection ends some bodies, and a reset is no such end. */
    if (self->server_was_reset && self->reply.body.framing == FRAMING_UNTIL_CLOSE)
        self->reply.body.framing = FRAMING_LENGTH;
    reply_step(&self->reply, &self->screening, &input, self->server_has_ended, &self->to_client);
    const size_t taken = self->from_server.length - input.left;
    const bool has_moved = taken > 0 || self->to_client.length > before || self->server_has_ended;
    text_drop(&self->from_server, taken);
    if (self->reply.failure != NULL && is_silent)
        self->end = CONVERSATION_CLOSES;
    else if (self->reply.failure != NULL)
        give_up(self, self->reply.failure);
    move_on(self);
    return has_moved;
}

void conversation_judge_again(struct conversation *self)
{
    if (!screening_still_passes(&self->screening, &self->passage) &&
        self->end == CONVERSATION_GOES_ON)
        deny(self);
}

void conversation_free(struct conversation *self)
{
    record(self);
    scrubber_free(&self->scrubber);
    text_free(&self->from_client);
    text_free(&self->to_server);
    text_free(&self->from_server);
    text_free(&self->to_client);
}
