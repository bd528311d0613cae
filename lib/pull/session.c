#include "pull/session.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "pull/document.h"

enum {
    CONNECT_SECONDS = 20,
    STALL_SECONDS = 60,
    TOKEN_ANSWER_MOST = 1 << 20,
    BUFFER_BYTES = 256 << 10,
    LONGEST_WAIT_SECONDS = 120,
};

/* "" if the URL is malformed. The caller frees it. */
static char *url_part(const char *url, CURLUPart which)
{
    CURLU *parsed = curl_url();
    char *part = NULL;
    if (parsed != NULL && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parsed, which, &part, CURLU_DEFAULT_PORT);
    char *copy = str_copy(part ? part : "");
    curl_free(part);
    curl_url_cleanup(parsed);
    return copy;
}

/* Messages give only this, since the rest of a URL may hold a signature. */
static char *origin_of(const char *url)
{
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
    AUTO_FREE char *port = url_part(url, CURLUPART_PORT);
    return str_format("%s://%s:%s", scheme, host, port);
}

static bool is_loopback(const char *url)
{
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || str_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

void pull_session_init(struct pull_session *session, const struct endpoint *endpoint,
                       bool plain_http)
{
    *session = (struct pull_session){endpoint, plain_http, .is_plain = endpoint->is_plain};
    AUTO_FREE char *url = pull_session_url(session, "");
    session->is_loopback = is_loopback(url);
}

void pull_session_free(struct pull_session *session)
{
    free(session->authorization);
}

char *pull_session_url(const struct pull_session *session, const char *path)
{
    const struct reference *reference = &session->endpoint->reference;
    return str_format("%s://%s/v2/%s/%s", session->is_plain ? "http" : "https", reference->host,
                      reference->repository, path);
}

bool pull_session_owns(const struct pull_session *session, const char *url)
{
    AUTO_FREE char *own_url = pull_session_url(session, "");
    AUTO_FREE char *own = origin_of(own_url);
    AUTO_FREE char *other = origin_of(url);
    return strcasecmp(own, other) == 0;
}

static int check_url(const struct pull_session *session, const char *url, struct error *error)
{
    AUTO_FREE char *origin = origin_of(url);
    const bool is_plain = str_after(origin, "http://") != NULL;
    if (!is_plain && !str_after(origin, "https://"))
        return fail(error, "the registry names a place that is not an HTTP URL");
    if (is_loopback(url) && !session->is_loopback)
        return fail(error, "the registry names %s, which is this machine", origin);
    if (is_plain && !is_loopback(url) && !session->plain_http)
        return fail(error, "%s has no TLS; --plain-http allows that", origin);
    return 0;
}

CURL *pull_session_open(const struct pull_session *session, const char *url, struct error *error)
{
    if (check_url(session, url, error) < 0)
        return NULL;
    const struct endpoint *endpoint = session->endpoint;
    CURL *curl = curl_easy_init();
    if (curl == NULL)
        out_of_memory();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "cordon/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    /* A proxy's own answer must not be taken for the registry's challenge. */
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (is_loopback(url))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (endpoint->authorities != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint->authorities);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, endpoint->authorities);
    }
    if (variable_get("SSL_CERT_DIR") != NULL)
        curl_easy_setopt(curl, CURLOPT_CAPATH, variable_get("SSL_CERT_DIR"));
    if (endpoint->certificate != NULL && pull_session_owns(session, url)) {
        curl_easy_setopt(curl, CURLOPT_SSLCERT, endpoint->certificate);
        curl_easy_setopt(curl, CURLOPT_SSLKEY, endpoint->key);
    }
    return curl;
}

bool pull_session_falls_back(struct pull_session *session, CURLcode code)
{
    /* A certificate that fails its check is never a reason. */
    const bool lacks_tls = code == CURLE_SSL_CONNECT_ERROR || code == CURLE_COULDNT_CONNECT ||
                           code == CURLE_RECV_ERROR;
    if (!lacks_tls || session->has_answered || session->is_plain ||
        !(session->is_loopback || session->plain_http))
        return false;
    session->is_plain = true;
    return true;
}

static enum answer judge_failure(const struct pull_session *session, const char *origin,
                                 CURLcode code, struct error *error)
{
    static const CURLcode passing[] = {CURLE_PARTIAL_FILE, CURLE_GOT_NOTHING, CURLE_SEND_ERROR,
                                       CURLE_RECV_ERROR,   CURLE_HTTP2,       CURLE_HTTP2_STREAM};
    error_set(error, "%s: %s", origin, curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        error_advise(error, "name its authority in SSL_CERT_FILE, or put that in "
                            "~/.config/containers/certs.d/HOST/ca.crt");
        return ANSWER_BAD;
    }
    if (code == CURLE_SSL_CONNECT_ERROR && !session->has_answered)
        error_advise(error, "if it has no TLS, give --plain-http");
    /* A host that has never answered is more likely wrong than busy, and the next one waits. */
    bool may_pass = session->has_answered &&
                    (code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT ||
                     code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_SSL_CONNECT_ERROR);
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        may_pass |= code == passing[i];
    return may_pass ? ANSWER_BUSY : ANSWER_BAD;
}

enum answer pull_session_judge(const struct pull_session *session, CURL *curl, CURLcode code,
                               const struct text *body, uint64_t *wait_ms, struct error *error)
{
    char *url = NULL;
    long status = 0, tunnel = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_EFFECTIVE_URL, &url);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &tunnel);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    AUTO_FREE char *origin = origin_of(url ? url : "");
    if (tunnel >= 400) {
        error_set(error, "%s: the proxy answers HTTP %ld; see https_proxy", origin, tunnel);
        return ANSWER_BAD;
    }
    if (code != CURLE_OK)
        return judge_failure(session, origin, code, error);
    if (status == 200 || status == 206)
        return ANSWER_GOOD;

    AUTO_DOCUMENT json_object *document = json_tokener_parse(text_string(body));
    const json_object *errors = document_member(document, "errors", json_type_array);
    const char *message =
        document_string(errors ? json_object_array_get_idx(errors, 0) : NULL, "message");
    error_set(error, "%s answers HTTP %ld%s%.200s", origin, status, *message ? ": " : "", message);
    const struct endpoint *endpoint = session->endpoint;
    if (status == 401 || status == 403)
        error_advise(error, "check the name, and %s %s with podman, skopeo or docker",
                     endpoint->user || endpoint->refresh_token ? "renew the login for"
                                                               : "log in to",
                     endpoint->reference.host);
    if (status == 401 || status == 403 || status == 404)
        error->code = status == 404 ? ENOENT : EACCES;
    if (status != 408 && status != 429 && status != 500 && (status < 502 || status > 504))
        return ANSWER_BAD;
    if (seconds > LONGEST_WAIT_SECONDS) {
        error_advise(error, "try again in %lld seconds", (long long)seconds);
        return ANSWER_BAD;
    }
    *wait_ms = seconds > 0 ? (uint64_t)seconds * 1000 : 0;
    return ANSWER_BUSY;
}

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    struct text *body = context;
    if (body->length + size * count > TOKEN_ANSWER_MOST)
        return 0;
    text_add_n(body, bytes, size * count);
    return size * count;
}

static void add_field(CURL *curl, struct text *form, const char *key, const char *value)
{
    char *escaped = curl_easy_escape(curl, value, 0);
    if (escaped == NULL)
        out_of_memory();
    if (*value != '\0')
        text_addf(form, "%s%s=%s", form->length ? "&" : "", key, escaped);
    curl_free(escaped);
}

static void set_authorization(struct pull_session *session, const char *scheme, const char *value)
{
    free(session->authorization);
    session->authorization = str_format("Authorization: %s %s", scheme, value);
    session->generation++;
}

/* A redirect is not followed, because the login would have to go along. */
static enum answer ask_for_token(struct pull_session *session, const struct challenge *challenge,
                                 uint64_t *wait_ms, struct error *error)
{
    const struct endpoint *endpoint = session->endpoint;
    const char *realm = text_string(&challenge->realm);
    CURL *curl = pull_session_open(session, realm, error);
    if (curl == NULL)
        return ANSWER_BAD;
    AUTO_TEXT struct text form = {0};
    AUTO_TEXT struct text body = {0};
    AUTO_FREE char *scope = str_format("repository:%s:pull", endpoint->reference.repository);
    add_field(curl, &form, "scope", scope);
    add_field(curl, &form, "service", text_string(&challenge->service));
    if (endpoint->refresh_token != NULL) {
        add_field(curl, &form, "grant_type", "refresh_token");
        add_field(curl, &form, "client_id", "cordon");
        add_field(curl, &form, "refresh_token", endpoint->refresh_token);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, form.data);
    } else {
        AUTO_FREE char *url =
            str_format("%s%c%s", realm, strchr(realm, '?') ? '&' : '?', form.data);
        curl_easy_setopt(curl, CURLOPT_URL, url);
        curl_easy_setopt(curl, CURLOPT_USERNAME, endpoint->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, endpoint->password);
    }
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    const CURLcode code = curl_easy_perform(curl);
    const enum answer answer = pull_session_judge(session, curl, code, &body, wait_ms, error);
    curl_easy_cleanup(curl);
    if (answer != ANSWER_GOOD)
        return answer;
    AUTO_DOCUMENT json_object *document = json_tokener_parse(text_string(&body));
    const char *token = document_string(document, "token");
    token = *token ? token : document_string(document, "access_token");
    if (!token_is_safe(token)) {
        error_set(error, "the token service of %s gave no token", endpoint->reference.host);
        return ANSWER_BAD;
    }
    set_authorization(session, "Bearer", token);
    return ANSWER_GOOD;
}

enum answer pull_session_authorize(struct pull_session *session, const struct challenge *challenge,
                                   uint64_t *wait_ms, struct error *error)
{
    const struct endpoint *endpoint = session->endpoint;
    if (challenge->bearer)
        return ask_for_token(session, challenge, wait_ms, error);
    /* The error stays that of the registry's refusal. */
    if (!challenge->basic || endpoint->user == NULL)
        return ANSWER_BAD;
    AUTO_FREE char *pair = str_format("%s:%s", endpoint->user, endpoint->password);
    AUTO_TEXT struct text encoded = {0};
    base64_add(&encoded, pair, strlen(pair));
    set_authorization(session, "Basic", encoded.data);
    return ANSWER_GOOD;
}
