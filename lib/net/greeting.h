/* What the parsers of a client's first bytes have in common. */
#pragma once

/* The longest ClientHello or HTTP request head. */
enum {
    GREETING_SIZE = 32768
};

enum parse {
    PARSE_DONE,
    /* The bytes so far are a good start. */
    PARSE_MORE,
    PARSE_BAD,
};
