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

struct http_rewrite {
    /* For a proxy: the host to put in the target. NULL for a server. */
    const struct authority *url_host;
    /* Lines to add, each with its CRLF, or NULL. */
    const char *fields;
    bool keep_upgrade;
    bool close;
};

/* Writes the head again, with CRLF throughout and without the fields meant for a proxy. */
void http_write_request(const struct http_request *request, const struct http_rewrite *rewrite,
                        struct text *head);

/* The line before a chunk. `used` gets its length. */
enum parse http_parse_chunk_size(const void *bytes, size_t length, size_t *used, uint64_t *size);
/* Trailer fields up to their empty line. */
enum parse http_parse_trailer(const void *bytes, size_t length, size_t *used);
/* A response's status, and the length of its head. */
enum parse http_parse_response(const void *bytes, size_t length, size_t *used, unsigned *status);
