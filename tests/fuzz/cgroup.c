/* Users name cgroups, mount points and processes, and the kernel's lists repeat those names. */
#include <stdlib.h>
#include <string.h>

#include "cgroup/layout.h"
#include "run/tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input is /proc/self/cgroup, a form feed, and /proc/self/mountinfo. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = mem_alloc(size + 1);
    memcpy(text, data, size);
    char *mounts = text;
    strsep(&mounts, "\f");
    AUTO_FREE char *path = layout_locate(text, mounts ? mounts : "", "cpu").path;
    if (path != NULL && *path != '/')
        abort();

    struct error error;
    uint64_t limit;
    (void)!control_parse_limit(CONTROLLER_CPU, text, &limit, &error);
    control_parse(text, "oom");
    tree_parse_parent(text);
    return 0;
}
