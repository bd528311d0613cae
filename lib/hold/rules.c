#include "hold/rules.h"

#include <errno.h>
#include <stdio.h>

#include "base/events.h"
#include "channel/request.h"
#include "gateway/talk.h"
#include "net/settings.h"

static int change_one(int gate, bool grants, const char *line, struct error *error)
{
    enum key key;
    AUTO_FREE char *value = net_change_parse(line, &key, error);
    if (value == NULL)
        return -1;
    struct talk order = {grants ? TALK_GRANT : TALK_REVOKE, (int)key};
    snprintf(order.text, sizeof(order.text), "%s", value);
    if (talk_order(gate, &order, error) < 0)
        return error->code != EBADF && error->code != EPIPE
                   ? -1
                   : fail(error, "the sandbox has no gate; hold it with --ask or any --allow");
    struct event event = event_begin(grants ? "grant" : "revoke");
    event_string(&event, "rule", line);
    event_end(&event);
    return 0;
}

int rules_change(int gate, const struct text *order, struct error *error)
{
    struct cursor records = cursor_over(order->data, order->length);
    for (const char *change; (change = request_next(&records, "change")) != NULL;) {
        if (*change != '\0' && change_one(gate, *change == '+', change + 1, error) < 0)
            return fail_prefix(error, "cannot %s `%s`", *change == '+' ? "grant" : "revoke",
                               change + 1);
    }
    return 0;
}
