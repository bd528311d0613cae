#include "opener/screen.h"

#include <stdlib.h>
#include <string.h>

#include "net/request.h"
#include "opener/swap.h"

/* These ask a server to take the request for another. */
#define OVERRIDES \
    "x-http-method-override,x-http-method,x-method-override,x-original-url,x-rewrite-url"
/* These are about one hop, and the opener writes its own. */
#define HOP_FIELDS "connection,keep-alive,proxy-connection,proxy-authorization,upgrade,te,trailer"
/*
 * A cookie can stand for an account, the user's or another. And the scrubber must be able to read
 * the answer, so the opener chooses its compression.
 */
#define UNSCRUBBABLE "cookie,accept-encoding,sec-websocket-extensions"

enum {
    LARGEST_CHECKED_BODY = 1 << 20
};

void screening_free(struct screening *screening)
{
    free(screening->method);
    free(screening->path);
    free(screening->advice);
    free(screening->claimed);
    form_free(&screening->form);
    strlist_free(&screening->push.references);
    *screening = (struct screening){0};
}

bool passage_has_secret(const struct passage *passage)
{
    vec_each (rule, &passage->opening->rules->secrets) {
        if (host_rule_has_name(&rule->host, passage->target.name))
            return true;
    }
    return false;
}

bool screening_passes(const struct screening *screening)
{
    return net_reason_allows(screening->decision.verdict.reason) || screening->decision.audited;
}

static void conclude(struct screening *screening, const struct passage *passage,
                     struct net_verdict verdict)
{
    screening->needs_body = false;
    screening->decision = (struct decision){
        .event = "request",
        .target = passage->target,
        .verdict = verdict,
        .method = screening->method,
        .path = screening->path,
        .claimed = screening->claimed,
        .advice = screening->advice    ? screening->advice
                  : screening->claimed ? NULL
                                       : "",
        .audited = passage->opening->audit && verdict.reason == REASON_REQUEST,
    };
    if (screening_passes(screening) && screening->credential != NULL)
        screening->decision.secret = screening->credential->name;
}

void screen_refuse(struct screening *screening, const struct passage *passage,
                   enum net_reason reason)
{
    conclude(screening, passage, (struct net_verdict){reason});
}

static struct net_request request_of(const struct screening *screening)
{
    /* A WebSocket carries whatever a POST could. */
    return (struct net_request){screening->is_websocket ? "POST" : screening->method,
                                screening->path, screening->is_download};
}

/* A host that no rule names is here because the gateway has let it through, as the user said. */
static struct net_verdict ask_rules(const struct screening *screening,
                                    const struct passage *passage)
{
    const struct net_rules *rules = passage->opening->rules;
    struct net_request request = request_of(screening);
    struct net_verdict verdict = net_decide_request(rules, &passage->target, &request);
    request.method = screening->method;
    if (screening->is_websocket && verdict.rule != NULL) {
        const struct net_verdict as_sent = net_decide_request(rules, &passage->target, &request);
        verdict = as_sent.denial ? as_sent : verdict;
    }
    if (verdict.reason == REASON_NOT_LISTED || verdict.reason == REASON_PORT)
        verdict.reason = REASON_GATE;
    return verdict;
}

bool screening_still_passes(struct screening *screening, const struct passage *passage)
{
    if (screening->decision.method == NULL || !screening_passes(screening))
        return true;
    conclude(screening, passage, ask_rules(screening, passage));
    /* The command has done nothing that was forbidden at the time. */
    screening->decision.harmless = true;
    return screening_passes(screening);
}

static bool suits_credential(const struct screening *screening, const struct passage *passage)
{
    const bool is_part_of_push = screening->git >= GIT_PUSH_START &&
                                 passage->opening->rules->pushes.count > 0 &&
                                 str_equal(screening->credential->name, "github");
    return !screening->credential->is_for_downloads ||
           ((screening->is_download || is_part_of_push) && !screening->overrides);
}

static void decide(struct screening *screening, const struct passage *passage)
{
    const struct net_rules *rules = passage->opening->rules;
    struct net_verdict verdict = ask_rules(screening, passage);
    if (screening->overrides && net_is_narrowed(rules, &passage->target))
        verdict = (struct net_verdict){REASON_AMBIGUOUS};
    if (screening->credential != NULL && !suits_credential(screening, passage)) {
        if (screening->is_asked_for)
            verdict = (struct net_verdict){REASON_DOWNLOADS};
        screening->credential = NULL;
    }
    if (verdict.reason == REASON_REQUEST) {
        const struct net_request request = request_of(screening);
        const struct net_rule *wider = net_decide(rules, &passage->target).rule;
        screening->advice = net_request_advice(&passage->target, &request, wider && wider->private);
    }
    conclude(screening, passage, verdict);
}

static enum net_reason check_host(struct screening *screening, const struct passage *passage,
                                  const struct http_request *request)
{
    const struct authority *host = &request->host;
    if (request->connect || (request->absolute && passage->is_tls))
        return REASON_MALFORMED;
    if (str_equal(host->name, passage->target.name) &&
        (host->port == 0 || host->port == passage->target.port))
        return REASON_RULE;
    if (*host->name != '\0' && !str_equal(host->name, passage->target.name))
        screening->claimed = str_copy(host->name);
    return *host->name || host->has_address ? REASON_MISMATCH : REASON_NO_NAME;
}

/* Gives false for a request that would leave HTTP/1 for anything but a WebSocket. */
static bool read_fields(struct screening *screening, const struct http_request *request,
                        const char *target)
{
    AUTO_TEXT struct text type = {0};
    bool is_sound = true;
    bool has_range = false;
    struct cursor fields = request->fields;
    for (struct cursor name, value; http_next_field(&fields, &name, &value);) {
        if (http_is(name, "Content-Type"))
            text_add_n(&type, value.next, value.left);
        else if (http_is(name, "Connection"))
            screening->closes |= http_list_has(value, "close");
        else if (http_is(name, "Accept-Encoding"))
            screening->takes_gzip |= http_list_has(value, "gzip");
        else if (http_is(name, "Upgrade"))
            is_sound &= http_is(value, "websocket");
        has_range |= http_is(name, "Range");
        screening->expects_continue |= http_is(name, "Expect");
        screening->is_encoded |= http_is(name, "Content-Encoding");
        screening->overrides |= http_is_among(name, OVERRIDES);
    }
    /* A part of a compressed body cannot be read. */
    screening->takes_gzip &= !has_range;
    screening->git = git_classify(screening->method, target, text_string(&type));
    return is_sound && !(request->websocket && (request->chunked || request->content_length > 0));
}

void screen_head(struct screening *screening, const struct passage *passage,
                 const struct http_request *request)
{
    const struct net_rules *rules = passage->opening->rules;
    AUTO_FREE char *target = str_copy_n((const char *)request->path.next, request->path.left);
    screening->method = str_copy_n((const char *)request->method.next, request->method.left);
    screening->path =
        *target && *target != '?' ? str_copy_n(target, strcspn(target, "?")) : str_copy("/");
    screening->is_websocket = request->websocket;
    screening->is_version_1_0 = http_is(request->version, "HTTP/1.0");
    screening->closes = screening->is_version_1_0 || passage->single_request;
    enum net_reason reason = read_fields(screening, request, target)
                                 ? check_host(screening, passage, request)
                                 : REASON_MALFORMED;
    screening->is_download =
        !request->websocket &&
        (screening->git == GIT_FETCH || str_list_has("GET,HEAD", ',', screening->method));
    if (reason == REASON_RULE && passage_has_secret(passage))
        reason = swap_choose(screening, passage, request, target);

    const bool checks_push = net_limits_pushes(rules, &passage->target) &&
                             (screening->git == GIT_PUSH || screening->git == GIT_PUSH_START);
    if (reason == REASON_RULE && checks_push && rules->pushes.count == 0) {
        screening->advice = net_push_advice("refs/heads/BRANCH");
        reason = REASON_PUSH;
    }
    if (reason != REASON_RULE)
        screen_refuse(screening, passage, reason);
    else if ((checks_push && screening->git == GIT_PUSH) || screening->git == GIT_LFS_BATCH)
        screening->needs_body = screening->was_held = true;
    else
        decide(screening, passage);
}

static void decide_push(struct screening *screening, const struct passage *passage)
{
    const struct git_push *push = &screening->push;
    const char *refused = push->deletion;
    vec_each (reference, &push->references) {
        if (refused == NULL && !net_allows_push(passage->opening->rules, *reference)) {
            refused = *reference;
            screening->advice = net_push_advice(refused);
        }
    }
    if (refused == NULL) {
        decide(screening, passage);
        return;
    }
    screen_refuse(screening, passage, push->deletion ? REASON_DELETION : REASON_PUSH);
    screening->decision.reference = refused;
}

bool screen_body(struct screening *screening, const struct passage *passage,
                 const struct text *body, bool is_whole)
{
    const bool may_wait = !is_whole && body->length < LARGEST_CHECKED_BODY;
    if (screening->git == GIT_LFS_BATCH) {
        screening->is_download = is_whole && !screening->is_encoded && git_batch_downloads(body);
        if (!may_wait)
            decide(screening, passage);
        return !may_wait;
    }
    strlist_free(&screening->push.references);
    screening->push = (struct git_push){0};
    const enum parse parsed = git_parse_push(text_string(body), body->length, &screening->push);
    if (parsed == PARSE_MORE && may_wait)
        return false;
    if (parsed == PARSE_DONE && !screening->is_encoded)
        decide_push(screening, passage);
    else
        screen_refuse(screening, passage, REASON_UNREAD_PUSH);
    return true;
}

static bool is_dropped(const struct screening *screening, bool has_secret, struct cursor name)
{
    /* Where the opener has waited for the body, it has told the client to send that. */
    return http_is_among(name, HOP_FIELDS) || (has_secret && http_is_among(name, UNSCRUBBABLE)) ||
           (screening->was_held && http_is(name, "Expect")) ||
           (screening->credential != NULL && http_is(name, screening->form.header));
}

void screen_write(const struct screening *screening, const struct passage *passage,
                  const struct http_request *request, struct scrubber *scrubber, struct text *head)
{
    const bool has_secret = passage_has_secret(passage);
    http_write_request_line(request, passage->proxy_fields ? &request->host : NULL, head);
    struct cursor fields = request->fields;
    for (struct cursor name, value; http_next_field(&fields, &name, &value);) {
        if (!is_dropped(screening, has_secret, name))
            http_write_field(name, value, head);
    }
    if (screening->credential != NULL)
        swap_write(screening, scrubber, head);
    if (has_secret)
        text_add(head, screening->takes_gzip ? "Accept-Encoding: gzip\r\n"
                                             : "Accept-Encoding: identity\r\n");
    if (screening->is_websocket)
        text_add(head, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (screening->closes)
        text_add(head, "Connection: close\r\n");
    text_add(head, passage->proxy_fields ? passage->proxy_fields : "");
    text_add(head, "\r\n");
}
