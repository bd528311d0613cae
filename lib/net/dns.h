/* DNS queries and their answers, as bytes. */
#pragma once

#include "plan/host.h"

enum {
    /* No answer is longer, so none is ever truncated. */
    DNS_MESSAGE_SIZE = 512,
    DNS_PORT = 53,
    DNS_TYPE_A = 1,
    DNS_TYPE_AAAA = 28,
};

enum dns_status {
    DNS_NOERROR = 0,
    DNS_FORMERR = 1,
    DNS_SERVFAIL = 2,
    DNS_NXDOMAIN = 3,
    DNS_NOTIMP = 4,
};

struct dns_query {
    uint16_t id;
    uint16_t flags;
    /* 0 if the class is not IN. */
    uint16_t type;
    /* DNS_NOERROR, or the answer that the query's form alone calls for. */
    enum dns_status status;
    /* If so `name` is canonical. If not it is for reports, with \DDD for each odd byte. */
    bool valid_name;
    char name[4 * HOST_NAME_SIZE];
    /* The question as it was asked, since some resolvers check the case of its letters. */
    uint8_t question[255 + 4];
    size_t question_length;
};

/* False if the message deserves no answer at all. */
bool dns_parse_query(const void *message, size_t length, struct dns_query *query);

struct dns_answer {
    enum dns_status status;
    /* Those of the family that the query asked for are sent, as many as fit. */
    const ip_address *addresses;
    size_t count;
    uint32_t ttl;
};

size_t dns_write_answer(const struct dns_query *query, const struct dns_answer *answer,
                        uint8_t message[DNS_MESSAGE_SIZE]);
