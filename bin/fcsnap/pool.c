/* `fcsnap pool`. */
#include "vm/pool.h"

#include "base/events.h"
#include "base/program.h"
#include "base/units.h"
#include "commands.h"
#include "workspace/resolver.h"

enum {
    OPTION_SIZE,
    OPTION_LISTEN,
    SIZE_USUAL = 4,
    SIZE_MOST = 4096,
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct pool_settings *settings = context;
    if (id == OPTION_SIZE)
        return parse_number(value, 1, SIZE_MOST, &settings->size, error);
    settings->socket = value;
    return *value ? 0 : fail(error, "the path is empty");
}

static const struct usage usage = {
    .synopsis = "pool SNAP --listen SOCKET [OPTION]...",
    .summary = "Keeps clones of a snapshot ready for fcboot --pool, until a signal ends it.",
    .options =
        (const struct option_spec[]){
            {OPTION_SIZE, "size", "N", "how many to keep ready; 4 by default"},
            {OPTION_LISTEN, "listen", "SOCKET", "where callers find the pool"},
            {0},
        },
    .handler = on_option,
};

int command_pool(int argc, char **argv)
{
    AUTO_PLAN struct plan plan = {0};
    struct pool_settings settings = {.size = SIZE_USUAL};
    struct error error;
    const int status = parse_with_operand(&plan, &usage, argc, argv, &settings, &settings.snapshot);
    if (status != PROCEED)
        return status;
    if (settings.socket == NULL) {
        report("a pool needs a socket; name one with --listen");
        return EXIT_REFUSED;
    }
    if (expect_no_command(&plan, false, &error) < 0 || events_open(plan.events, &error) < 0 ||
        resolve_machine(&plan, &error) < 0)
        return refuse(&error);

    const bool broke = pool_run(&plan, &settings, &error) < 0;
    if (broke && *error.text != '\0')
        report("%s", error.text);
    struct event event =
        event_begin_end(broke ? OUTCOME_FAILURE : OUTCOME_EXIT, broke ? EXIT_REFUSED : 0);
    event_end(&event);
    return broke ? EXIT_REFUSED : 0;
}
