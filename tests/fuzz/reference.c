/* The name of an image. What is accepted is safe in a URL, and reads the same when written out. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "store/reference.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    struct error error;
    struct reference first, second;
    if (reference_parse(text, &first, &error) < 0)
        return 0;
    AUTO_FREE char *whole = reference_format(&first);
    if (strstr(first.repository, "..") || strpbrk(whole, "?#% \\\r\n") ||
        reference_parse(whole, &second, &error) < 0 || memcmp(&first, &second, sizeof(first)) != 0)
        abort();
    return 0;
}
