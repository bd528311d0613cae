/* A hello reads the same however much of what follows it has arrived, and no sooner. */
#include <assert.h>
#include <string.h>

#include "gateway/tls.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tls_hello hello;
    struct tls_hello again;
    bool retry;
    assert(tls_parse_reply(data, size, &retry) != PARSE_BAD);
    if (tls_parse_hello(data, size, &hello) != PARSE_DONE)
        return 0;
    assert(hello.length <= size);
    assert(tls_parse_hello(data, hello.length - 1, &again) == PARSE_MORE);
    assert(tls_parse_hello(data, hello.length, &again) == PARSE_DONE);
    assert(strcmp(hello.name, again.name) == 0);
    return 0;
}
