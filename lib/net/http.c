#include "net/http.h"

#include <string.h>
#include <strings.h>

/* Enough for any real body, and few enough that sums cannot overflow. */
enum {
    MOST_DIGITS = 15
};

bool http_is(struct cursor text, const char *word)
{
    return text.left == strlen(word) && strncasecmp((const char *)text.next, word, text.left) == 0;
}

bool http_is_among(struct cursor text, const char *words)
{
    for (const char *end; *words != '\0'; words = end + (*end == ',')) {
        end = strchrnul(words, ',');
        if ((size_t)(end - words) == text.left &&
            strncasecmp((const char *)text.next, words, text.left) == 0)
            return true;
    }
    return false;
}

/* Takes the longest run of bytes that are, or are not, in `set`. */
static struct cursor take_while(struct cursor *cursor, const char *set, bool wanted)
{
    size_t length = 0;
    while (length < cursor->left &&
           (cursor->next[length] != '\0' && strchr(set, cursor->next[length]) != NULL) == wanted)
        length++;
    return cursor_slice(cursor, length);
}

static bool take_word(struct cursor *cursor, const char *word)
{
    struct cursor rest = *cursor;
    if (!http_is(cursor_slice(&rest, strlen(word)), word))
        return false;
    *cursor = rest;
    return true;
}

static struct cursor take_token(struct cursor *cursor)
{
    return take_while(cursor,
                      "abcdefghijklmnopqrstuvwxyz-ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                      "!#$%&'*+.^_`|~",
                      true);
}

static bool take_number(struct cursor *cursor, unsigned base, uint64_t *number)
{
    struct cursor digits =
        take_while(cursor, base == 16 ? "0123456789abcdefABCDEF" : "0123456789", true);
    if (digits.left == 0 || digits.left > MOST_DIGITS)
        return false;
    for (*number = 0; digits.left > 0;) {
        uint64_t digit = cursor_be(&digits, 1);
        *number = *number * base + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return true;
}

/* A line without its end. A bare LF will do only where the line is going to be written again. */
static enum parse take_line(struct cursor *cursor, bool bare_lf, struct cursor *line)
{
    size_t length = 0;
    while (length < cursor->left && (cursor->next[length] >= ' ' || cursor->next[length] == '\t'))
        length++;
    *line = cursor_slice(cursor, length);
    uint64_t end = cursor_be(cursor, 1);
    bool ended = end == '\r' ? cursor_be(cursor, 1) == '\n' : bare_lf && end == '\n';
    if (cursor->overrun)
        return PARSE_MORE;
    return ended ? PARSE_DONE : PARSE_BAD;
}

/* A folded line, or a space before the colon, fails here. */
static bool split_field(struct cursor line, struct cursor *name, struct cursor *value)
{
    *name = take_token(&line);
    if (name->left == 0 || !take_word(&line, ":"))
        return false;
    take_while(&line, " \t", true);
    while (line.left > 0 && line.next[line.left - 1] <= ' ')
        line.left--;
    *value = line;
    return true;
}

static enum parse take_fields(struct cursor *cursor, bool bare_lf)
{
    for (;;) {
        struct cursor line;
        struct cursor name;
        struct cursor value;
        enum parse result = take_line(cursor, bare_lf, &line);
        if (result != PARSE_DONE || line.left == 0)
            return result;
        if (!split_field(line, &name, &value))
            return PARSE_BAD;
    }
}

bool http_next_field(struct cursor *fields, struct cursor *name, struct cursor *value)
{
    struct cursor line;
    return take_line(fields, true, &line) == PARSE_DONE && split_field(line, name, value);
}

bool http_parse_length(struct cursor value, uint64_t *length)
{
    return take_number(&value, 10, length) && value.left == 0;
}

bool http_list_has(struct cursor list, const char *item)
{
    while (take_while(&list, ", \t", true), list.left > 0) {
        struct cursor each = take_while(&list, ",", false);
        if (!http_is(take_token(&each), item))
            continue;
        take_while(&each, "; \t", true);
        return !take_word(&each, "q=0") || (take_while(&each, ".0 \t", true), each.left > 0);
    }
    return false;
}

static struct cursor greeting_cursor(const void *bytes, size_t length)
{
    return cursor_over(bytes, length < GREETING_SIZE ? length : GREETING_SIZE);
}

/* Says how far the cursor came, and that a head which fills the buffer will never end. */
static enum parse finish(enum parse result, const struct cursor *cursor, size_t length,
                         size_t *used)
{
    *used = (length < GREETING_SIZE ? length : GREETING_SIZE) - cursor->left;
    return result == PARSE_MORE && length >= GREETING_SIZE ? PARSE_BAD : result;
}

bool authority_parse(const void *bytes, size_t length, struct authority *authority)
{
    *authority = (struct authority){0};
    struct cursor cursor = cursor_over(bytes, length);
    bool bracket = take_word(&cursor, "[");
    struct cursor host = take_while(&cursor, bracket ? "]" : ":", false);
    uint64_t port = 0;
    if ((bracket && !take_word(&cursor, "]")) ||
        (take_word(&cursor, ":") && (!take_number(&cursor, 10, &port) || port == 0)) ||
        port > UINT16_MAX || cursor.left > 0)
        return false;
    authority->port = (uint16_t)port;

    char text[INET6_ADDRSTRLEN] = "";
    if (host.left < sizeof(text) && memchr(host.next, '\0', host.left) == NULL)
        memcpy(text, host.next, host.left);
    authority->has_address = ip_parse(text, &authority->address);
    return authority->has_address ||
           (!bracket && host_name_canonical(host.next, host.left, authority->name));
}

void authority_write(const struct authority *authority, struct text *text)
{
    if (authority->has_address)
        text_addf(text, ip_is_v4(authority->address) ? "%s" : "[%s]",
                  ip_format(authority->address).text);
    else
        text_add(text, authority->name);
    if (authority->port != 0)
        text_addf(text, ":%u", authority->port);
}

static bool read_request_line(struct cursor line, struct http_request *request)
{
    request->method = take_token(&line);
    bool spaced = take_word(&line, " ");
    struct cursor target = take_while(&line, " \t", false);
    if (request->method.left == 0 || !spaced || !take_word(&line, " ") ||
        !(http_is(line, "HTTP/1.1") || http_is(line, "HTTP/1.0")))
        return false;
    request->version = line;

    request->connect = http_is(request->method, "CONNECT");
    request->absolute = !request->connect && take_word(&target, "http://");
    if (request->connect || request->absolute) {
        struct cursor host = take_while(&target, "/?", false);
        if (!authority_parse(host.next, host.left, &request->host))
            return false;
    }
    request->path = target;
    if (request->connect)
        return target.left == 0 && request->host.port != 0;
    return request->absolute || http_is(target, "*") || take_word(&target, "/");
}

static bool read_host(struct cursor value, struct http_request *request)
{
    struct authority host;
    if (!authority_parse(value.next, value.left, &host))
        return false;
    if (!request->absolute)
        request->host = host;
    return str_equal(host.name, request->host.name) && host.address == request->host.address;
}

static bool read_fields(struct http_request *request)
{
    unsigned hosts = 0;
    unsigned framings = 0;
    struct cursor fields = request->fields;
    for (struct cursor name, value; http_next_field(&fields, &name, &value);) {
        bool good = true;
        if (http_is(name, "Host") && !request->connect) {
            good = hosts++ == 0 && read_host(value, request);
        } else if (http_is(name, "Content-Length")) {
            good = framings++ == 0 && http_parse_length(value, &request->content_length);
        } else if (http_is(name, "Transfer-Encoding")) {
            request->chunked = true;
            good = framings++ == 0 && http_is(value, "chunked") &&
                   http_is(request->version, "HTTP/1.1");
        } else if (http_is(name, "Upgrade")) {
            request->websocket |= http_is(value, "websocket");
        }
        if (!good)
            return false;
    }
    return true;
}

enum parse http_parse_request(const void *bytes, size_t length, struct http_request *request)
{
    *request = (struct http_request){0};
    struct cursor cursor = greeting_cursor(bytes, length);
    struct cursor line;
    take_while(&cursor, "\r\n", true);
    enum parse result = take_line(&cursor, true, &line);
    if (result == PARSE_DONE && !read_request_line(line, request))
        return PARSE_BAD;
    request->fields = cursor;
    if (result == PARSE_DONE)
        result = take_fields(&cursor, true);
    if (result == PARSE_DONE && !read_fields(request))
        return PARSE_BAD;
    return finish(result, &cursor, length, &request->length);
}

static void add(struct text *text, struct cursor bytes, const char *after)
{
    text_add_n(text, bytes.next, bytes.left);
    text_add(text, after);
}

void http_write_request_line(const struct http_request *request, const struct authority *url_host,
                             struct text *head)
{
    add(head, request->method, " ");
    if (url_host != NULL) {
        text_add(head, "http://");
        authority_write(url_host, head);
    }
    struct cursor path = request->path;
    bool whole_server = http_is(path, "*");
    if (!whole_server && !take_word(&(struct cursor){path.next, path.left, false}, "/"))
        text_add(head, "/");
    add(head, whole_server && url_host ? cursor_over("", 0) : path, " ");
    add(head, request->version, "\r\n");
}

void http_write_field(struct cursor name, struct cursor value, struct text *head)
{
    add(head, name, ": ");
    add(head, value, "\r\n");
}

void http_write_request(const struct http_request *request, const struct http_rewrite *rewrite,
                        struct text *head)
{
    http_write_request_line(request, rewrite->url_host, head);
    bool has_host = false;
    struct cursor fields = request->fields;
    for (struct cursor name, value; http_next_field(&fields, &name, &value);) {
        has_host |= http_is(name, "Host");
        /* After any other upgrade, h2c above all, the client could name a host unseen. */
        if ((http_is(name, "Upgrade") && !(rewrite->keep_upgrade && http_is(value, "websocket"))) ||
            (http_is(name, "Connection") && rewrite->close) || http_is(name, "Proxy-Connection") ||
            http_is(name, "Proxy-Authorization"))
            continue;
        http_write_field(name, value, head);
    }
    if (!has_host && request->absolute) {
        text_add(head, "Host: ");
        authority_write(&request->host, head);
        text_add(head, "\r\n");
    }
    text_addf(head, "%s%s\r\n", rewrite->fields ? rewrite->fields : "",
              rewrite->close ? "Connection: close\r\n" : "");
}

/* Many clients show only the status line, so the message is there too. */
void http_write_refusal(unsigned status, const char *line, struct text *answer)
{
    text_addf(answer,
              "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
              "Connection: close\r\n\r\n%s\n",
              status, line, strlen(line) + 1, line);
}

bool http_is_version_2(const void *bytes, size_t length)
{
    struct cursor cursor = cursor_over(bytes, length);
    return take_word(&cursor, "PRI * HTTP/2");
}

enum parse http_parse_chunk_size(const void *bytes, size_t length, size_t *used, uint64_t *size)
{
    struct cursor cursor = greeting_cursor(bytes, length);
    struct cursor line;
    enum parse result = take_line(&cursor, false, &line);
    if (result == PARSE_DONE &&
        (!take_number(&line, 16, size) || (line.left > 0 && !take_word(&line, ";"))))
        return PARSE_BAD;
    return finish(result, &cursor, length, used);
}

enum parse http_parse_chunk_end(const void *bytes, size_t length)
{
    return length < 2 ? PARSE_MORE : memcmp(bytes, "\r\n", 2) == 0 ? PARSE_DONE : PARSE_BAD;
}

enum parse http_parse_trailer(const void *bytes, size_t length, size_t *used)
{
    struct cursor cursor = greeting_cursor(bytes, length);
    struct cursor fields = cursor;
    enum parse result = take_fields(&cursor, false);
    for (struct cursor name, value;
         result == PARSE_DONE && http_next_field(&fields, &name, &value);) {
        if (http_is(name, "Host"))
            return PARSE_BAD;
    }
    return finish(result, &cursor, length, used);
}

enum parse http_parse_response(const void *bytes, size_t length, struct http_response *response)
{
    *response = (struct http_response){0};
    struct cursor cursor = greeting_cursor(bytes, length);
    struct cursor line;
    uint64_t code = 0;
    enum parse result = take_line(&cursor, true, &line);
    response->is_version_1_0 = take_word(&line, "HTTP/1.0 ");
    if (result == PARSE_DONE && !((response->is_version_1_0 || take_word(&line, "HTTP/1.1 ")) &&
                                  take_number(&line, 10, &code) && code < 1000))
        return PARSE_BAD;
    response->status = (unsigned)code;
    response->fields = cursor;
    if (result == PARSE_DONE)
        result = take_fields(&cursor, true);
    return finish(result, &cursor, length, &response->length);
}
