/*
 * HTTP/1 requests: which host each is for, and where it ends. The reading is strict, because a
 * server that found another end than the gateway did would take a request that nobody checked.
 */
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "net/greeting.h"
#include "plan/host.h"

enum {
    HTTP_PORT = 80
};

/* HOST[:PORT], as in a URL. */
struct authority {
    ip_address address;
    bool has_address;
    /* 0 if none is given. */
    uint16_t port;
    /* Canonical; empty for an address. */
    char name[HOST_NAME_SIZE];
};

bool authority_parse(const void *bytes, size_t length, struct authority *authority);
/* Leaves out a port of 0. */
void authority_write(const struct authority *authority, struct text *text);

struct http_request {
    /* From the target if that names one, and else from Host. All zeroes if there is neither. */
    struct authority host;
    /* Of the head, with its empty line. */
    size_t length;
    uint64_t content_length;
    bool chunked;
    bool connect;
    /* The target is a URL, as in a request to a proxy. */
    bool absolute;
    bool websocket;
    /* These point into the bytes that were parsed. */
    struct cursor method, path, version, fields;
};

enum parse http_parse_request(const void *bytes, size_t length, struct http_request *request);

/* Takes the next of the fields of a head that has been parsed. */
bool http_next_field(struct cursor *fields, struct cursor *name, struct cursor *value);
/* The value of a Content-Length. */
bool http_parse_length(struct cursor value, uint64_t *length);
/* Whether a list such as "gzip, br;q=0.5" has this item, with any weight but 0. */
bool http_list_has(struct cursor list, const char *item);
/* Whether the text is this word, in any case. */
bool http_is(struct cursor text, const char *word);
/* The same for the words of a list such as "a,b,c". */
bool http_is_among(struct cursor text, const char *words);

struct http_rewrite {
    /* For a proxy: the host to put in the target. NULL for a server. */
    const struct authority *url_host;
    /* Lines to add, each with its CRLF, or NULL. */
    const char *fields;
    bool keep_upgrade;
    bool close;
};

/* `url_host` is as above. */
void http_write_request_line(const struct http_request *request, const struct authority *url_host,
                             struct text *head);
void http_write_field(struct cursor name, struct cursor value, struct text *head);
/* Writes the head again, with CRLF throughout and without the fields meant for a proxy. */
void http_write_request(const struct http_request *request, const struct http_rewrite *rewrite,
                        struct text *head);

/* A whole answer of the gate's own, after which the connection closes. `line` is printable. */
void http_write_refusal(unsigned status, const char *line, struct text *answer);
/* Whether the bytes begin as HTTP/2 does. */
bool http_is_version_2(const void *bytes, size_t length);

/* The line before a chunk. `used` gets its length. */
enum parse http_parse_chunk_size(const void *bytes, size_t length, size_t *used, uint64_t *size);
/* The two bytes after one. */
enum parse http_parse_chunk_end(const void *bytes, size_t length);
/* Trailer fields up to their empty line. */
enum parse http_parse_trailer(const void *bytes, size_t length, size_t *used);

struct http_response {
    unsigned status;
    /* Of the head, with its empty line. */
    size_t length;
    bool is_version_1_0;
    /* This points into the bytes that were parsed. */
    struct cursor fields;
};

enum parse http_parse_response(const void *bytes, size_t length, struct http_response *response);
