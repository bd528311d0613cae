#include "policy/registry.h"

#include "base/tool.h"

int registry_profile_make(const char *name, struct error *error)
{
    char *words[] = {"egressctl", "profile", (char *)name, NULL};
    const int status = tool_capture(&(struct tool_call){.words = words}, error);
    if (status > 0)
        error_set(error, "'egressctl profile %s' failed", name);
    return status == 0 ? 0 : fail_prefix(error, "cannot make the profile %s", name);
}
