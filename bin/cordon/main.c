/* cordon: assemble the chain of programs that enforces a policy, and exec it. */
#include <stdio.h>
#include <unistd.h>

#include "base/events.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "chain/exec.h"
#include "launch.h"
#include "store/images.h"

enum {
    OPTION_COMMAND,
    OPTION_CHANGES,
    OPTION_KEEP_FD,
    OPTION_NO_EXEC,
    OPTION_OTEL,
    OPTION_EXPLAIN,
    OPTION_ACCESS,
    OPTION_SUMMARY,
    OPTION_TRACE,
    OPTION_LEARN,
    OPTION_PRINT,
    OPTION_JSON,
    OPTION_QUIET,
    OPTION_PROFILES,
    OPTION_IMAGES,
    OPTION_DOCTOR,
    OPTION_GC
};

static const struct option_spec option_specs[] = {
    {OPTION_COMMAND, "command", "STRING", "run a shell command line", 'c'},
    {OPTION_CHANGES, "changes", "FILE", "save the changes to a copy as an OCI layer"},
    {OPTION_KEEP_FD, "keep-fd", "N", "leave a descriptor open"},
    {OPTION_NO_EXEC, "no-exec", NULL, "let the command run no other program"},
    HOLD_OPTIONS,
    {OPTION_OTEL, "otel", "[=FILE]", "send an OpenTelemetry span, or append it to FILE"},
    {OPTION_EXPLAIN, "explain", "PATH", "give the verdict on a path, a HOST:PORT or a system call"},
    {OPTION_ACCESS, "access", "ACTION", "read, write, execute, remove or connect, for --explain"},
    {OPTION_SUMMARY, "summary", NULL, "describe the policy in a few lines, and exit"},
    {OPTION_TRACE, "trace", NULL, "end with a list of what was denied"},
    {OPTION_LEARN, "learn", "FILE", "write the narrowest policy for what the command used"},
    {OPTION_PRINT, "print", NULL, "show the chain as a shell line, and exit"},
    {OPTION_JSON, "json", NULL, "print JSON Lines for --doctor, --summary, --explain, --profiles"},
    {OPTION_QUIET, "quiet", NULL, "do not say what a failed command ran into"},
    {OPTION_PROFILES, "profiles", NULL, "list the profiles, and exit"},
    {OPTION_IMAGES, "images", NULL, "list the stored images, and exit"},
    {OPTION_DOCTOR, "doctor", NULL, "show what each tier can do on this host, and exit"},
    {OPTION_GC, "gc", "[=WHAT]",
     "list, safe or all: show what is stored, remove that much, and exit"},
    {0},
};

struct options {
    struct launch launch;
    const char *string;
    bool print;
    bool profiles;
    bool images;
    bool doctor;
    /* The action for cordon-gc, or NULL. */
    const char *gc;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct options *options = context;
    if (is_hold_option(id))
        return hold_option(&options->launch.hold, id, value, error);
    if (id == OPTION_COMMAND && options->string != NULL)
        return fail(error, "give it once");
    if (id == OPTION_COMMAND)
        options->string = value;
    if (id == OPTION_CHANGES)
        options->launch.changes = value;
    if (id == OPTION_KEEP_FD)
        strlist_adopt(&options->launch.llwrap_options, str_format("--keep-fd=%s", value));
    if (id == OPTION_NO_EXEC)
        strlist_add(&options->launch.scwrap_options, "--no-exec");
    if (id == OPTION_OTEL)
        options->launch.otel_file = value;
    options->launch.otel |= id == OPTION_OTEL;
    if (id == OPTION_EXPLAIN)
        strlist_add(&options->launch.subjects, value);
    if (id == OPTION_ACCESS)
        options->launch.access = value;
    if (id == OPTION_LEARN)
        options->launch.learn = value;
    if (id == OPTION_GC && value != NULL && !str_list_has("list,safe,all", ',', value))
        return fail(error, "say list, safe or all");
    if (id == OPTION_GC && options->gc != NULL)
        return fail(error, "give it once");
    if (id == OPTION_GC)
        options->gc = value ? value : "safe";
    options->launch.summary |= id == OPTION_SUMMARY;
    options->launch.trace |= id == OPTION_TRACE;
    options->print |= id == OPTION_PRINT;
    options->launch.json |= id == OPTION_JSON;
    options->launch.quiet |= id == OPTION_QUIET;
    options->profiles |= id == OPTION_PROFILES;
    options->images |= id == OPTION_IMAGES;
    options->doctor |= id == OPTION_DOCTOR;
    return 0;
}

static const struct usage usage = {
    "[OPTION]... [--] COMMAND [ARG]...",
    "Run a command that nobody has vetted. Without -p, the policy is 'default'.",
    option_specs,
    on_option,
};

static int take_command(struct options *options, struct error *error)
{
    struct strlist *command = &options->launch.command;
    if (options->string != NULL) {
        strlist_add(command, shell_path());
        strlist_add(command, "-c");
        if (*options->string == '-' || *options->string == '+')
            strlist_add(command, "--");
        strlist_add(command, options->string);
    }
    strlist_add_all(command, options->launch.plan.command);
    const struct hold_options *hold = &options->launch.hold;
    if (hold_options_check(hold, command->count > 0, error) < 0)
        return -1;
    if (hold->hold != NULL)
        return hold_prepare(&options->launch, error);
    if (command->count > 0 || hold_options_steer(hold) || insight_only_asks(&options->launch))
        return 1;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail(error, "no command given; see --help");
    /* An image need not have the user's shell. */
    const struct plan *plan = &options->launch.plan;
    const bool is_here = !asks_for_vm(plan) && !plan_last(plan, KEY_IMAGE) && hold->join == NULL;
    strlist_add(command, is_here ? shell_for_terminal() : "/bin/sh");
    if (!options->launch.quiet && !options->print)
        report("starting a shell in the sandbox; `exit` leaves it");
    return 1;
}

/* No link has run, so none has written the last event. */
static int give_up(const struct options *options, const struct error *error)
{
    struct error unusable;
    if (!options->print && events_open(options->launch.plan.events, &unusable) == 0) {
        struct event event = event_begin_end(OUTCOME_FAILURE, EXIT_REFUSED);
        event_end(&event);
    }
    return refuse(error);
}

/* `cordon --gc list` or `cordon --print --gc` must not remove anything. */
static int collect(const struct options *options, int argc)
{
    struct error error;
    if (argc == 2)
        return gc_execute(options->gc);
    error_set(&error, "--gc takes no command and no other option; --gc=list only looks");
    return refuse(&error);
}

static int list_images(int argc)
{
    struct error error;
    AUTO_TEXT struct text table = {0};
    error_set(&error, "--images takes no command and no other option; --image runs one");
    if (argc != 2 || stored_images_list(&table, &error) < 0)
        return refuse(&error);
    fputs(text_string(&table), stdout);
    return finish_output(0);
}

int main(int argc, char **argv)
{
    static struct options options;
    static struct strlist chain;
    struct launch *launch = &options.launch;
    struct error error;
    /* A login shell's name starts with a dash. */
    const bool as_shell = str_list_has("cordon-sh,-cordon-sh", ',', path_base(argv[0]));
    if (program_start(as_shell ? "cordon-sh" : "cordon", &error) < 0)
        return refuse(&error);

    int result =
        as_shell ? shell_launch(launch, argv + 1, &error)
                 : arguments_parse(&launch->plan, FOR_ALL, &usage, argc, argv, &options, &error);
    if (result == 0)
        return as_shell ? exec_command(launch->command.items) : finish_output(0);
    if (result > 0 && options.gc != NULL)
        return collect(&options, argc);
    if (result > 0 && options.profiles && argc == 2 + launch->json)
        return list_profiles(launch->json);
    if (result > 0 && options.profiles)
        result = fail(&error, "--profiles takes no command, and no option but --json");
    if (result > 0 && options.images)
        return list_images(argc);
    if (result > 0 && options.doctor)
        return doctor(launch->json);
    if (result > 0 && launch->json && !insight_only_asks(launch))
        result = fail(&error, "--json goes with --doctor, --summary, --explain or --profiles");
    if (result < 0 || (!as_shell && take_command(&options, &error) < 0))
        return give_up(&options, &error);
    if (launch->hold.join != NULL)
        return join(launch, options.print, argv + 1);
    if (assemble(launch, &chain, &error) < 0)
        return give_up(&options, &error);
    if (options.print)
        return print_chain(launch, &chain);
    /* Here it is outside the run's cgroup and namespaces, so it neither counts nor is killed. */
    gc_sweep_if_due();
    return exec_command(chain.items);
}
