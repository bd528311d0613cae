/* cgwrap: runs a command within limits, and ends all that it started. */
#include "base/program.h"
#include "policy/arguments.h"
#include "run/pair.h"

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id, (void)value, (void)error;
    *(enum limiting *)context = LIMITING_ALL_BUT_TIME;
    return 0;
}

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] COMMAND [ARG]...",
    .summary = "Run a command within limits on memory, CPU, processes and time, and end all that "
               "it started.",
    .options =
        (const struct option_spec[]){
            {0, "no-timeout", NULL, "leave the policy's time limit to a later program"},
            {0},
        },
    .handler = on_option,
};

int main(int argc, char **argv)
{
    static struct plan plan;
    static struct run run;
    struct error error;
    if (program_start("cgwrap", &error) < 0)
        return refuse(&error);
    enum limiting which = LIMITING_ALL;
    const int parsed = arguments_parse(&plan, FOR_CGWRAP, &usage, argc, argv, &which, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || link_take_plan(&plan, &error) < 0 || link_begin(&plan, &error) < 0)
        return refuse(&error);
    run_init(&run);
    if (run_limit(&run, &plan, which, &error) < 0)
        return link_refuse(&error);
    link_hand_on(&plan, which == LIMITING_ALL ? FOR_CGWRAP : 0);
    return pair_run(&run, plan.command);
}
