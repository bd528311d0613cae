/* boxprobe: shows what a wrapper really stops. */
#include <stdio.h>
#include <unistd.h>

#include "base/options.h"
#include "base/program.h"
#include "base/units.h"
#include "probe/inside.h"
#include "probe/score.h"
#include "probe/sleeper.h"

enum {
    OPTION_FORMAT,
    OPTION_ONLY,
    OPTION_LIST,
    OPTION_DIRECTORY,
    OPTION_TIMEOUT,
    OPTION_INSIDE,
    OPTION_SLEEPER,
};

static const struct option_spec option_specs[] = {
    {OPTION_FORMAT, "format", "FORMAT", "table, tap or json"},
    {OPTION_ONLY, "only", "GLOB", "run only these probes or groups"},
    {OPTION_LIST, "list", NULL, "show the probes, and exit"},
    {OPTION_DIRECTORY, "directory", "DIR", "set the canaries up here, not in /var/tmp"},
    {OPTION_TIMEOUT, "timeout", "TIME", "give the wrapper this long, not 5 minutes"},
    {OPTION_INSIDE, INSIDE_OPTION},
    {OPTION_SLEEPER, SLEEPER_OPTION, "CANARY"},
    {0},
};

struct options {
    enum score_format format;
    struct strlist wanted;
    bool list;
    bool inside;
    struct trial trial;
};

static int parse_format(const char *name, enum score_format *format, struct error *error)
{
    static const char *const names[] = {"table", "tap", "json"};
    for (*format = SCORE_TABLE; *format < COUNT_OF(names); ++*format) {
        if (str_equal(name, names[*format]))
            return 0;
    }
    return fail(error, "'%s' is not table, tap or json", name);
}

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct options *options = context;
    if (id == OPTION_FORMAT)
        return parse_format(value, &options->format, error);
    if (id == OPTION_TIMEOUT)
        return parse_duration(value, &options->trial.timeout_ms, error);
    if (id == OPTION_SLEEPER)
        return sleeper_main(value, error);
    if (id == OPTION_ONLY) {
        const size_t before = options->wanted.count;
        strlist_add_split(&options->wanted, value, ',');
        return options->wanted.count > before ? 0 : fail(error, "the name is empty");
    }
    if (id == OPTION_DIRECTORY)
        options->trial.directory = value;
    options->list |= id == OPTION_LIST;
    options->inside |= id == OPTION_INSIDE;
    return 0;
}

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] WRAPPER [ARG]...",
    .summary =
        "Set up canaries, run probes under a wrapper, and report which canaries they reached.",
    .options = option_specs,
    .handler = on_option,
};

static int compare(struct options *options, char *const *wrapper, struct error *error)
{
    struct trial *trial = &options->trial;
    const size_t size = trial->catalogue->count * sizeof(struct finding);
    AUTO_FREE struct finding *controls = mem_alloc(size);
    AUTO_FREE struct finding *findings = mem_alloc(size);
    if (*wrapper == NULL)
        return fail(error, "no wrapper given; try 'boxprobe -- cordon --'");
    if (child_prepare(trial->child, error) < 0)
        return -1;
    if (trial_run(trial, (char *[]){NULL}, controls, error) < 0)
        return fail_prefix(error, "the control failed");
    if (trial_run(trial, wrapper, findings, error) < 0 ||
        child_restore_signals(trial->child, error) < 0)
        return -1;
    return score_print(options->format, trial->catalogue, controls, findings, error);
}

int main(int argc, char **argv)
{
    static struct options options;
    static struct child child;
    AUTO_CATALOGUE struct catalogue catalogue = {0};
    struct error error;
    if (program_start("boxprobe", &error) < 0)
        return refuse(&error);
    options.format = isatty(STDOUT_FILENO) ? SCORE_TABLE : SCORE_TAP;
    /* Many sandboxes replace /tmp, which would hide a home there by accident. */
    options.trial = (struct trial){.catalogue = &catalogue,
                                   .wanted = &options.wanted,
                                   .directory = "/var/tmp",
                                   .timeout_ms = 300000,
                                   .child = &child};
    const int first = options_parse(&usage, argc, argv, &options, &error);
    if (first == 0)
        return finish_output(0);
    if (first < 0 || catalogue_select(&catalogue, &options.wanted, &error) < 0)
        return refuse(&error);
    if (options.inside)
        return inside_main(&catalogue, &error) < 0 ? refuse(&error) : 0;
    if (options.list) {
        vec_each (entry, &catalogue)
            printf("%-26s %s\n", entry->name, entry->probe->goal);
        return finish_output(0);
    }
    const int reached = compare(&options, argv + first, &error);
    if (child.interrupted)
        return child_finish(&child, EXIT_SIGNAL_BASE + SIGINT);
    return reached < 0 ? refuse(&error) : finish_output(reached > 0 ? EXIT_DENIED : 0);
}
