/* A record of what was shown reads back as it was written, and only in the file that it is for. */
#include <assert.h>
#include <string.h>

#include "guard/shown_record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text input = {0};
    AUTO_TEXT struct text file = {0};
    AUTO_TEXT struct text seen = {0};
    AUTO_TEXT struct text rest = {0};
    AUTO_TEXT struct text merged = {0};
    text_add_n(&input, data, size);
    shown_add_record("config", &input, &file);
    text_add_n(&file, data, size);
    assert(!shown_split("other", &file, &seen, &rest));
    assert(shown_split("config", &file, &seen, &rest));
    assert(seen.length == size && memcmp(seen.data, data, size) == 0);
    assert(rest.length == size && memcmp(rest.data, data, size) == 0);

    /* Now the input is what follows the start of a record. */
    text_truncate(&seen, 0);
    text_add_n(&seen, file.data, strcspn(file.data, ":") + 2);
    text_add_n(&seen, data, size);
    assert(!shown_merge("config", &seen, &file, &merged) ||
           shown_may_have_record(merged.data, merged.length));
    return 0;
}
