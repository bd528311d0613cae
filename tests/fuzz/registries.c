/* A registries.conf, and looking a name up in it. */
#include <stdlib.h>
#include <string.h>

#include "pull/registries.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    AUTO_REGISTRIES struct registries registries = {0};
    if (registries_parse(cursor_over(data, size), &registries, &error) < 0)
        return 0;
    const char *rest = "";
    const char *alias = registries_alias(&registries, "app");
    if (registries_match(&registries, alias ? alias : "a.test/team/app", &rest) != NULL &&
        *rest != '\0' && *rest != '/')
        abort();
    return 0;
}
