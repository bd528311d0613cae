#include <stdio.h>
#include <string.h>

#include "base/program.h"
#include "commands.h"
#include "net/tetragon.h"

enum {
    OPTION_TETRAGON,
    OPTION_NAME,
    OPTION_BINARY
};

struct options {
    bool tetragon;
    char name[HOST_NAME_SIZE];
    struct strlist binaries;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct options *options = context;
    if (id == OPTION_TETRAGON)
        options->tetragon = true;
    else if (id == OPTION_BINARY && *value == '/')
        strlist_add(&options->binaries, value);
    else if (id == OPTION_BINARY)
        return fail(error, "Tetragon knows a program by its absolute path");
    else if (!host_name_canonical(value, strlen(value), options->name) || strchr(value, '_'))
        return fail(error, "a name is letters, digits, '-' and '.'");
    return 0;
}

static const struct usage usage = {
    "export --tetragon [OPTION]...",
    "Writes the address rules as a Tetragon TracingPolicy.",
    (const struct option_spec[]){
        {OPTION_TETRAGON, "tetragon", NULL, "the format"},
        {OPTION_NAME, "name", "NAME", "the TracingPolicy's name (default: cordon-egress)"},
        {OPTION_BINARY, "binary", "PATH", "apply it to this program and its children only"},
        {0}},
    on_option,
    .permute = true,
};

static int export(struct network_policy *request, const struct options *options,
                  struct error *error)
{
    if (!options->tetragon)
        return fail(error, "give the format: --tetragon");
    if (request->settings.on_violation != RESPONSE_LOG && options->binaries.count == 0)
        return fail(error, "without --binary this would stop every program on the host that "
                           "connects elsewhere");
    AUTO_TEXT struct text yaml = {0};
    if (net_settings_exclude_requests(&request->settings, &request->plan, "Tetragon", error) < 0 ||
        net_settings_exclude_names(&request->settings, "Tetragon", &request->plan.effort, error) <
            0 ||
        tetragon_write(&request->settings, options->name, &options->binaries, &yaml, error) < 0)
        return -1;
    fputs(yaml.data, stdout);
    return 0;
}

int command_export(int argc, char **argv)
{
    AUTO_NETWORK_POLICY struct network_policy request = {0};
    struct options options = {.name = "cordon-egress"};
    struct error error;
    int status = network_policy_parse(&request, &usage, 0, argc, argv, &options);
    if (status == PROCEED)
        status = export(&request, &options, &error) < 0 ? refuse(&error) : finish_output(0);
    strlist_free(&options.binaries);
    return status;
}
