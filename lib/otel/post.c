#include "otel/post.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <json.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/units.h"

enum {
    MOST_TRIES = 5,
    FIRST_PAUSE_MS = 250,
    MOST_RESPONSE_BYTES = 4 << 20,
    /* zlib's largest window, plus 16 for gzip's framing. */
    GZIP_WINDOW = MAX_WBITS + 16,
    GZIP_MEMORY = 8,
};

enum result {
    DELIVERED,
    TRANSIENT,
    PERMANENT
};

struct post {
    CURL *curl;
    CURLU *url;
    struct curl_slist *headers;
    /* HOST:PORT, for messages. */
    char *place;
    struct text packed;
    struct text response;
};

static void post_free(struct post *post)
{
    curl_easy_cleanup(post->curl);
    curl_url_cleanup(post->url);
    curl_slist_free_all(post->headers);
    free(post->place);
    text_free(&post->packed);
    text_free(&post->response);
}

/* Empty if the URL has none. */
static char *url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT);
    char *copy = str_copy(part ? part : "");
    curl_free(part);
    return copy;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || str_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static int set_url(struct post *post, const char *url, struct error *error)
{
    /* libcurl forgives too few or too many slashes, and would take the path for the host. */
    const char *authority = str_after(url + strcspn(url, ":"), "://");
    const bool parsed = authority != NULL && *authority != '/' &&
                        curl_url_set(post->url, CURLUPART_URL, url, 0) == CURLUE_OK;
    AUTO_FREE char *scheme = url_part(post->url, CURLUPART_SCHEME);
    AUTO_FREE char *host = url_part(post->url, CURLUPART_HOST);
    AUTO_FREE char *port = url_part(post->url, CURLUPART_PORT);
    if (!parsed || !str_list_has("http,https", ',', scheme))
        return fail(error, "cannot send the span: the collector's endpoint is not a URL that "
                           "starts with http:// or https://");
    post->place = str_format("%s:%s", host, port);
    curl_easy_setopt(post->curl, CURLOPT_CURLU, post->url);
    /* A proxy would take a loopback address to mean its own. */
    if (is_loopback(host))
        curl_easy_setopt(post->curl, CURLOPT_PROXY, "");
    return 0;
}

static void add_header(struct post *post, const char *name, const char *value)
{
    /* To libcurl "name:" removes a header, and "name;" is an empty one. */
    AUTO_FREE char *line = *value ? str_format("%s: %s", name, value) : str_format("%s;", name);
    post->headers = curl_slist_append(post->headers, line);
    if (post->headers == NULL)
        out_of_memory();
}

static void gzip(const struct text *plain, struct text *packed)
{
    z_stream stream = {.next_in = (const Bytef *)plain->data, .avail_in = (uInt)plain->length};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    for (int status = Z_OK; status == Z_OK;) {
        Bytef piece[16 << 10];
        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        status = deflate(&stream, Z_FINISH);
        text_add_n(packed, piece, sizeof(piece) - stream.avail_out);
    }
    deflateEnd(&stream);
}

static size_t on_response(char *bytes, size_t size, size_t count, void *context)
{
    struct text *response = context;
    if (response->length + size * count > MOST_RESPONSE_BYTES)
        return 0;
    text_add_n(response, bytes, size * count);
    return size * count;
}

static void set_request(struct post *post, const struct collector *collector,
                        const struct text *body)
{
    add_header(post, "Content-Type", "application/json");
    if (collector->gzip) {
        gzip(body, &post->packed);
        body = &post->packed;
        add_header(post, "Content-Encoding", "gzip");
    }
    for (size_t i = 0; i < collector->headers.keys.count; i++)
        add_header(post, collector->headers.keys.items[i], collector->headers.values.items[i]);

    CURL *curl = post->curl;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, post->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "otelwrap/" PACKAGE_VERSION " (cordon; C)");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text_string(body));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_response);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &post->response);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, collector->certificate_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, collector->key_file);
    if (collector->authority_file != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, collector->authority_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

/* The collector's own words are not shown: they may repeat a header. */
static bool was_rejected(const struct text *response)
{
    json_object *answer = json_tokener_parse(text_string(response));
    json_object *partial = json_object_object_get(answer, "partialSuccess");
    const int64_t rejected =
        json_object_get_int64(json_object_object_get(partial, "rejectedSpans"));
    json_object_put(answer);
    return rejected > 0;
}

static bool is_transient(CURLcode code)
{
    static const CURLcode codes[] = {
        CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
        CURLE_GOT_NOTHING,           CURLE_SEND_ERROR,           CURLE_RECV_ERROR};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (code == codes[i])
            return true;
    }
    return false;
}

static enum result try_once(struct post *post, uint64_t limit_ms, struct error *error)
{
    text_truncate(&post->response, 0);
    curl_easy_setopt(post->curl, CURLOPT_TIMEOUT_MS, (long)limit_ms);
    const CURLcode code = curl_easy_perform(post->curl);
    if (code != CURLE_OK) {
        error_set(error, "%s", curl_easy_strerror(code));
        return is_transient(code) ? TRANSIENT : PERMANENT;
    }
    long status = 0;
    curl_easy_getinfo(post->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 != 2) {
        error_set(error, "it answered with HTTP status %ld", status);
        return status == 429 || (status >= 502 && status <= 504) ? TRANSIENT : PERMANENT;
    }
    error_set(error, "it rejected the span");
    return was_rejected(&post->response) ? PERMANENT : DELIVERED;
}

/* Twice as long each time, give or take a half, or as long as the collector asks. */
static uint64_t pause_after(const struct post *post, unsigned tries)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(post->curl, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0)
        return seconds < INT32_MAX ? (uint64_t)seconds * 1000 : INT32_MAX;
    uint16_t chance = 0;
    (void)!getrandom(&chance, sizeof(chance), 0);
    const uint64_t usual = (uint64_t)FIRST_PAUSE_MS << (tries - 1);
    return usual / 2 + chance % usual;
}

int otlp_post(const struct collector *collector, const struct text *request,
              void (*will_retry)(const struct error *why), struct error *error)
{
    __attribute__((cleanup(post_free))) struct post post = {.curl = curl_easy_init(),
                                                            .url = curl_url()};
    if (post.curl == NULL || post.url == NULL)
        return fail(error, "cannot send the span: libcurl did not start");
    if (set_url(&post, collector->url, error) < 0)
        return -1;
    set_request(&post, collector, request);

    const uint64_t deadline = now_ms() + collector->timeout_ms;
    for (unsigned tries = 1;; tries++) {
        const uint64_t now = now_ms();
        const enum result result = try_once(&post, now < deadline ? deadline - now : 1, error);
        if (result == DELIVERED)
            return 0;
        error_prefix(error, "cannot send the span to %s", post.place);
        const uint64_t pause = pause_after(&post, tries);
        if (result == PERMANENT || tries == MOST_TRIES || now_ms() + pause >= deadline)
            return -1;
        will_retry(error);
        poll(NULL, 0, (int)pause);
    }
}
