#include "hold/options.h"

#include <fcntl.h>
#include <limits.h>

#include "base/units.h"
#include "net/settings.h"

enum {
    WAIT_MS = 60 * 1000
};

static int take_ready_fd(struct hold_options *options, const char *value, struct error *error)
{
    if (parse_number(value, 1, INT_MAX, &options->ready_fd, error) < 0)
        return -1;
    const int flags = fcntl((int)options->ready_fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || fcntl((int)options->ready_fd, F_GETFD) != 0)
        return fail(error, "descriptor %s is not open for writing", value);
    return 0;
}

static int take_change(struct hold_options *options, bool grants, const char *text,
                       struct error *error)
{
    enum key key;
    AUTO_FREE char *value = net_change_parse(text, &key, error);
    if (value != NULL)
        strlist_adopt(&options->changes,
                      str_format("%c%s = %s", grants ? '+' : '-', key_specs[key].name, value));
    return value ? 0 : -1;
}

int hold_option(struct hold_options *options, int id, const char *value, struct error *error)
{
    switch (id) {
    case HOLD_OPTION_READY_FD:
        return take_ready_fd(options, value, error);
    case HOLD_OPTION_WAIT:
        options->wait = WAIT_MS;
        return value ? parse_duration(value, &options->wait, error) : 0;
    case HOLD_OPTION_GRANT:
    case HOLD_OPTION_REVOKE:
        return take_change(options, id == HOLD_OPTION_GRANT, value, error);
    case HOLD_OPTION_STOP:
        options->stop = true;
        return 0;
    default:
        *(id == HOLD_OPTION_HOLD ? &options->hold : &options->join) = value;
        return *value ? 0 : fail(error, "the path is empty");
    }
}

int hold_options_check(const struct hold_options *options, bool has_command, struct error *error)
{
    if (options->hold != NULL && options->join != NULL)
        return fail(error, "--hold and --join do not go together");
    if (options->hold == NULL && options->ready_fd != 0)
        return fail(error, "--ready-fd needs --hold");
    if (options->join == NULL && (options->wait != 0 || options->stop))
        return fail(error, "--%s needs --join", options->stop ? "stop" : "wait");
    if (options->changes.count > 0 && (options->join == NULL || options->stop || has_command))
        return fail(error, "--grant and --revoke need --join, and take no command and no --stop");
    if (has_command && options->hold != NULL)
        return fail(error, "--hold takes no command; run each with --join");
    return has_command && options->stop ? fail(error, "--stop takes no command") : 0;
}
