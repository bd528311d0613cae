/* The value of a WWW-Authenticate header. */
#include <stdlib.h>

#include "pull/challenge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct challenge challenge = {0};
    challenge_parse(cursor_over(data, size), &challenge);
    if (challenge.realm.length + challenge.service.length > (challenge.bearer ? size : 0))
        abort();
    challenge_free(&challenge);
    return 0;
}
