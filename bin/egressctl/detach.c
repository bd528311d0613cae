#include "base/program.h"
#include "commands.h"
#include "resolver.h"
#include "tc/device.h"
#include "tc/filter.h"
#include "tc/hook.h"
#include "tc/xdp.h"

static const struct usage usage = {
    "detach DEVICE",
    "Takes the policy off a device, which then passes everything, and ends its resolver.",
    .permute = true,
};

int command_detach(int argc, char **argv)
{
    const char *name;
    int status = parse_plain(&usage, false, argc, argv, NULL, &name);
    if (status != PROCEED)
        return status;
    struct error error;
    AUTO_FILTER struct tc_filter filter = FILTER_NONE;
    int device = device_find(name, &error);
    int found = device < 0 ? -1 : hook_find(device, &filter, &error);
    int early = found < 0 ? -1 : xdp_detach(device, &error);
    if (found == 0 && early == 0) {
        report("%s has no policy attached", name);
        return EXIT_DENIED;
    }
    if (early < 0 || (found > 0 && hook_detach(device, filter.program, &error) < 0))
        return refuse(&error);
    resolver_dismiss(&filter);
    return 0;
}
