#include "net/http.h"

#include <string.h>
#include <strings.h>

/* Enough for any real body, and few enough that sums cannot overflow. */
enum {
    MOST_DIGITS = 15
};

static bool is_word(struct cursor text, const char *word)
{
    return text.left == strlen(word) && strncasecmp((const char *)text.next, word, text.left) == 0;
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
    if (!is_word(cursor_slice(&rest, strlen(word)), word))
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

/* Walks fields that take_fields has passed. */
static bool next_field(struct cursor *fields, struct cursor *name, struct cursor *value)
{
    struct cursor line;
    return take_line(fields, true, &line) == PARSE_DONE && split_field(line, name, value);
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
        !(is_word(line, "HTTP/1.1") || is_word(line, "HTTP/1.0")))
        return false;
    request->version = line;

    request->connect = is_word(request->method, "CONNECT");
    request->absolute = !request->connect && take_word(&target, "http://");
    if (request->connect || request->absolute) {
        struct cursor host = take_while(&target, "/?", false);
        if (!authority_parse(host.next, host.left, &request->host))
            return false;
    }
    request->path = target;
    if (request->connect)
        return target.left == 0 && request->host.port != 0;
    return request->absolute || is_word(target, "*") || take_word(&target, "/");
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
    for (struct cursor name, value; next_field(&fields, &name, &value);) {
        bool good = true;
        if (is_word(name, "Host") && !request->connect) {
            good = hosts++ == 0 && read_host(value, request);
        } else if (is_word(name, "Content-Length")) {
            good = framings++ == 0 && take_number(&value, 10, &request->content_length) &&
                   value.left == 0;
        } else if (is_word(name, "Transfer-Encoding")) {
            request->chunked = true;
            good = framings++ == 0 && is_word(value, "chunked") &&
                   is_word(request->version, "HTTP/1.1");
        } else if (is_word(name, "Upgrade")) {
            request->websocket |= is_word(value, "websocket");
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

void http_write_request(const struct http_request *request, const struct http_rewrite *rewrite,
                        struct text *head)
{
    add(head, request->method, " ");
    if (rewrite->url_host != NULL) {
        text_add(head, "http://");
        authority_write(rewrite->url_host, head);
    }
    struct cursor path = request->path;
    bool whole_server = is_word(path, "*");
    if (!whole_server && !take_word(&(struct cursor){path.next, path.left, false}, "/"))
        text_add(head, "/");
    add(head, whole_server && rewrite->url_host ? cursor_over("", 0) : path, " ");
    add(head, request->version, "\r\n");

    bool has_host = false;
    struct cursor fields = request->fields;
    for (struct cursor name, value; next_field(&fields, &name, &value);) {
        has_host |= is_word(name, "Host");
        /* After any other upgrade, h2c above all, the client could name a host unseen. */
        if ((is_word(name, "Upgrade") && !(rewrite->keep_upgrade && is_word(value, "websocket"))) ||
            (is_word(name, "Connection") && rewrite->close) || is_word(name, "Proxy-Connection") ||
            is_word(name, "Proxy-Authorization"))
            continue;
        add(head, name, ": ");
        add(head, value, "\r\n");
    }
    if (!has_host && request->absolute) {
        text_add(head, "Host: ");
        authority_write(&request->host, head);
        text_add(head, "\r\n");
    }
    text_addf(head, "%s%s\r\n", rewrite->fields ? rewrite->fields : "",
              rewrite->close ? "Connection: close\r\n" : "");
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

enum parse http_parse_trailer(const void *bytes, size_t length, size_t *used)
{
    struct cursor cursor = greeting_cursor(bytes, length);
    struct cursor fields = cursor;
    enum parse result = take_fields(&cursor, false);
    for (struct cursor name, value; result == PARSE_DONE && next_field(&fields, &name, &value);) {
        if (is_word(name, "Host"))
            return PARSE_BAD;
    }
    return finish(result, &cursor, length, used);
}

enum parse http_parse_response(const void *bytes, size_t length, size_t *used, unsigned *status)
{
    struct cursor cursor = greeting_cursor(bytes, length);
    struct cursor line;
    uint64_t code = 0;
    enum parse result = take_line(&cursor, true, &line);
    if (result == PARSE_DONE &&
        !((take_word(&line, "HTTP/1.1 ") || take_word(&line, "HTTP/1.0 ")) &&
          take_number(&line, 10, &code) && code < 1000))
        return PARSE_BAD;
    *status = (unsigned)code;
    if (result == PARSE_DONE)
        result = take_fields(&cursor, true);
    return finish(result, &cursor, length, used);
}
