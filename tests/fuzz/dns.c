/* Any query gets an answer that fits, and leaves a name that is safe to print. */
#include <assert.h>
#include <string.h>

#include "net/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_query query;
    if (!dns_parse_query(data, size, &query))
        return 0;
    for (const char *c = query.name; *c != '\0'; c++)
        assert(*c > ' ' && *c < 0x7f);
    char name[HOST_NAME_SIZE];
    assert(!query.valid_name || (host_name_canonical(query.name, strlen(query.name), name) &&
                                 strcmp(name, query.name) == 0));

    ip_address addresses[64];
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        addresses[i] = i % 2 ? IP4(i) : IP6(1, i);
    uint8_t message[DNS_MESSAGE_SIZE];
    const struct dns_answer answer = {query.status, addresses, COUNT_OF(addresses), 1};
    size_t length = dns_write_answer(&query, &answer, message);
    /* Two gates could not be set to answer each other for ever. */
    assert(!dns_parse_query(message, length, &query));
    return 0;
}
