#include "opener/opener.h"

#include <openssl/err.h>
#include <string.h>

#include "base/units.h"
#include "opener/relay.h"

enum {
    SWEEP_MS = 1000,
    TICK_MS = 50,
    /* As the gateway's, which has had its turn. */
    DRAIN_MS = 5000,
    MOST_PREPARED = 4,
};

/* As ALPN has it, after its length. */
static const uint8_t http_1[] = "\x08http/1.1";

static int choose_certificate(SSL *tls, int *alert, void *context)
{
    struct opener *opener = context;
    struct relay *relay = SSL_get_app_data(tls);
    const char *given = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    char name[HOST_NAME_SIZE];
    if (given == NULL || !host_name_canonical(given, strlen(given), name) ||
        !str_equal(name, relay->name)) {
        relay->reason = given ? REASON_MISMATCH : REASON_NO_NAME;
        *alert = SSL_AD_ACCESS_DENIED;
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    X509 *leaf = issuer_leaf(&opener->issuer, name);
    return leaf && SSL_use_cert_and_key(tls, leaf, opener->issuer.leaf_key, NULL, 1) == 1
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int choose_protocol(SSL *tls, const uint8_t **chosen, uint8_t *length,
                           const uint8_t *offered, unsigned size, void *context)
{
    (void)context;
    bool offers_http_2 = false;
    for (struct cursor rest = cursor_over(offered, size); rest.left > 0;) {
        const struct cursor name = cursor_slice(&rest, cursor_be(&rest, 1));
        offers_http_2 |= http_is(name, "h2");
        if (http_is(name, (const char *)http_1 + 1)) {
            *chosen = http_1 + 1;
            *length = *http_1;
            return SSL_TLSEXT_ERR_OK;
        }
    }
    if (!offers_http_2)
        return SSL_TLSEXT_ERR_NOACK;
    ((struct relay *)SSL_get_app_data(tls))->reason = REASON_HTTP2;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (context == NULL || SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) != 1)
        return NULL;
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

int opener_start(struct opener *opener, struct error *error)
{
    struct opening *opening = &opener->opening;
    TAILQ_INIT(&opener->open);
    TAILQ_INIT(&opener->closed);
    opening->rules = &opener->settings.rules;
    opening->audit = opener->settings.audit;
    vec_each (each, &opening->credentials)
        spellings_add(&opening->spellings, each->value, each->placeholder);
    if (issuer_make(&opener->issuer, opening->rules, error) < 0)
        return -1;
    SSL_CTX *inward = opener->as_server = make_context(TLS_server_method());
    SSL_CTX *outward = opener->as_client = make_context(TLS_client_method());
    if (inward == NULL || outward == NULL || SSL_CTX_set_num_tickets(inward, 0) != 1 ||
        SSL_CTX_set_ciphersuites(inward, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                         "TLS_CHACHA20_POLY1305_SHA256") != 1 ||
        SSL_CTX_set_alpn_protos(outward, http_1, sizeof(http_1) - 1) != 0)
        return fail_openssl(error, "cannot prepare TLS");
    SSL_CTX_set_options(inward, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_tlsext_servername_callback(inward, choose_certificate);
    SSL_CTX_set_tlsext_servername_arg(inward, opener);
    SSL_CTX_set_alpn_select_cb(inward, choose_protocol, NULL);
    SSL_CTX_set_verify(outward, SSL_VERIFY_PEER, NULL);
    /* As for curl, any certificate of the user's can end a chain. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(outward), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_cert_verify_callback(outward, trust_verify, &opener->trust);
    return 0;
}

/* A handshake with itself, in memory, has OpenSSL find each algorithm that a real one needs. */
void opener_warm_up(struct opener *opener)
{
    struct relay pretence = {.name = "invalid"};
    for (size_t i = 0; i < opener->issuer.hosts.count && i < MOST_PREPARED; i++) {
        const struct host_rule *host = &opener->issuer.hosts.items[i];
        if (host->kind == HOST_NAME && issuer_leaf(&opener->issuer, host->name) != NULL)
            memcpy(pretence.name, host->name, sizeof(host->name));
    }
    SSL *client = SSL_new(opener->as_client);
    SSL *server = SSL_new(opener->as_server);
    BIO *ends[2];
    if (client != NULL && server != NULL && BIO_new_bio_pair(&ends[0], 0, &ends[1], 0) == 1) {
        SSL_set_bio(client, ends[0], ends[0]);
        SSL_set_bio(server, ends[1], ends[1]);
        SSL_set_verify(client, SSL_VERIFY_NONE, NULL);
        SSL_set_tlsext_host_name(client, pretence.name);
        SSL_set_app_data(server, &pretence);
        for (int i = 0; i < 2; i++) {
            SSL_connect(client);
            SSL_accept(server);
        }
    }
    SSL_free(client);
    SSL_free(server);
    ERR_clear_error();
}

static void sweep(struct opener *opener)
{
    const uint64_t now = now_ms();
    if (now >= opener->next_sweep) {
        opener->next_sweep = now + SWEEP_MS;
        for (struct relay *each = TAILQ_FIRST(&opener->open), *next; each; each = next) {
            next = TAILQ_NEXT(each, link);
            relay_make_room(each);
            if (each->deadline != 0 && each->deadline <= now)
                relay_close(each, true);
        }
    }
    relays_admit(opener);
    for (struct relay *each = TAILQ_FIRST(&opener->closed), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        relay_free(each);
    }
    TAILQ_INIT(&opener->closed);
}

int opener_turn(struct opener *opener, struct error *error)
{
    if (loop_turn(opener->loop, TAILQ_EMPTY(&opener->open) ? -1 : SWEEP_MS) < 0)
        return fail_errno(error, "the opener cannot wait");
    sweep(opener);
    return 0;
}

void opener_judge_again(struct opener *opener)
{
    for (struct relay *each = TAILQ_FIRST(&opener->open), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        const struct net_verdict verdict =
            net_decide(opener->opening.rules, &each->conversation.passage.target);
        if (verdict.rule == NULL && (each->had_rule || verdict.denial != NULL)) {
            each->reason = verdict.reason;
            each->is_revoked = true;
            each->conversation.screening.decision.verdict.rule = NULL;
            relay_close(each, true);
            continue;
        }
        each->had_rule = verdict.rule != NULL;
        conversation_judge_again(&each->conversation);
        /* A client that has stopped reading must not keep it open. */
        if (each->conversation.end == CONVERSATION_BREAKS)
            relay_close(each, true);
        else
            relay_pump(each);
    }
}

static bool any_owes_server(const struct opener *opener)
{
    for (const struct relay *each = TAILQ_FIRST(&opener->open); each;
         each = TAILQ_NEXT(each, link)) {
        if (relay_owes_server(each))
            return true;
    }
    return false;
}

bool opener_finish(struct opener *opener)
{
    const uint64_t until = now_ms() + DRAIN_MS;
    for (loop_turn(opener->loop, 0); any_owes_server(opener) && now_ms() < until;) {
        sweep(opener);
        loop_turn(opener->loop, TICK_MS);
    }
    const bool is_delivered = !any_owes_server(opener);
    while (!TAILQ_EMPTY(&opener->open))
        relay_close(TAILQ_FIRST(&opener->open), relay_owes_server(TAILQ_FIRST(&opener->open)));
    sweep(opener);
    journal_flush(opener->opening.journal);
    return is_delivered;
}
