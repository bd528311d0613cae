#include "net/describe.h"

#include <unistd.h>

#include "base/tool.h"

/* Only a real attempt shows what works. With no rules, it sends nothing anywhere. */
static int attempt(char *option, struct error *error)
{
    return tool_try((char *[]){"egressctl", "run", "--upstream-proxy=none", option, "true", NULL},
                    NULL, error);
}

static void add_complaint(struct text *line, const struct error *error)
{
    const char *rest = str_after(error->text, "egressctl: ");
    text_add_printable(line, rest ? rest : error->text);
}

bool net_describe(struct text *line)
{
    struct error error;
    if (attempt("--", &error) < 0) {
        add_complaint(line, &error);
        return false;
    }
    if (attempt("--tap", &error) == 0) {
        text_add(line, "DNS gate and gateway, for processes and guests");
        if (!HAVE_EBPF)
            text_add(line, "; built without eBPF");
        else if (geteuid() != 0)
            text_add(line, "; as root, also eBPF on a guest's TAP");
    } else {
        text_add(line, "DNS gate and gateway for processes; not for guests: ");
        add_complaint(line, &error);
    }
    return true;
}
