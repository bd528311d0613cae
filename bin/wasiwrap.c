/* wasiwrap: runs a WebAssembly component or module with only the capabilities named. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/privilege.h"
#include "chain/duties.h"
#include "chain/limits.h"
#include "policy/arguments.h"
#include "store/scratch.h"
#include "wasi/instance.h"
#include "wasi/wall.h"
#include "wasi/words.h"
#include "workspace/resolver.h"

enum {
    OPTION_INVOKE,
    OPTION_EACH,
};

struct wasiwrap {
    struct plan plan;
    bool each;
    /* --invoke's two parts; the second has its brackets, or is NULL. */
    char *function;
    const char *argument_text;

    struct guest guest;
    struct layout layout;
    struct jail jail;
    struct world world;
    struct watchdog watchdog;
    struct launcher launcher;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct wasiwrap *self = context;
    if (id == OPTION_EACH) {
        self->each = true;
        return 0;
    }
    if (self->function != NULL)
        return fail(error, "only one function can be called");
    self->argument_text = strchr(value, '(');
    AUTO_FREE char *name = str_copy_n(value, strcspn(value, "("));
    self->function = str_copy(str_trim(name));
    return *self->function ? 0 : fail(error, "expected FUNCTION(ARGUMENTS)");
}

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] FILE.wasm [ARG]...",
    .summary = "Runs a WASI 0.2 component, or a preview 1 module, with only the files and "
               "variables named.",
    .options =
        (const struct option_spec[]){
            {OPTION_INVOKE, "invoke", "'FUNC(ARGS)'", "call an export, and print its result"},
            {OPTION_EACH, "each", NULL, "run a fresh instance for each line of standard input"},
            {0},
        },
    .handler = on_option,
};

static int load(struct wasiwrap *self, struct ending *ending)
{
    struct plan *plan = &self->plan;
    struct best_effort *effort = &self->plan.effort;
    struct guest *guest = &self->guest;
    guest->path = self->plan.command[0];
    guest->limits = (struct limits){
        .memory = plan_number(plan, KEY_MEMORY, 0),
        .fuel = plan_number(plan, KEY_FUEL, 0),
        .timeout_ms = plan_number(plan, KEY_TIMEOUT, 0),
        .interruptible = self->each && plan_last(plan, KEY_TIMEOUT) != NULL,
    };
    self->world = (struct world){.layout = &self->layout, .has_stdin = !self->each};

    AUTO_TEXT struct text binary = {0};
    if (guest_read(guest, &binary, ending) < 0)
        return -1;
    __attribute__((cleanup(cache_free))) struct cache cache;
    cache_open(&cache);
    duties_meet(plan, FOR_WASIWRAP);
    duties_meet_without_network(plan);
    if (resolve_plan(plan, &(struct resolving){.tier = TIER_WASI}, &ending->error) < 0 ||
        layout_make(&self->layout, plan, plan->command + 1, &cache, effort, &ending->error) < 0 ||
        duties_check(&ending->error) < 0 ||
        world_prepare(&self->world, plan, &binary, &ending->error) < 0)
        return ending_fail(ending, EXIT_REFUSED);
    return guest_load(guest, &binary, &cache, effort, ending);
}

static int confine(struct wasiwrap *self, struct error *error)
{
    struct best_effort *effort = &self->plan.effort;
    uint64_t memory = self->guest.limits.memory;
    /* The runtime's threads take turns, so each mapping an arena of its own would gain nothing. */
    mallopt(M_ARENA_MAX, 1);
    if (descriptors_close((int[]){events_fd(), scratch_lock_fd()}, 2, error) < 0 ||
        jail_enter(&self->jail, &self->layout, effort, error) < 0 ||
        preopens_open(&self->layout.preopens, error) < 0 ||
        (memory != 0 && wall_limit_memory(memory, error) < 0) ||
        wall_raise(&self->jail, effort, error) < 0 ||
        watchdog_start(&self->watchdog, &self->guest, &self->jail, error) < 0)
        return -1;
    struct event event = event_begin("start");
    event_string(&event, "kind", self->guest.module ? "module" : "component");
    event_bool(&event, "cached", self->guest.cached);
    event_end(&event);
    return 0;
}

/* A line holds the function's arguments if --invoke gave none, and otherwise more of argv. */
static bool takes_values(const struct wasiwrap *self)
{
    return self->each && self->function != NULL && self->argument_text == NULL;
}

static int parse_values(const struct wasiwrap *self, const char *text, size_t length,
                        struct wave_arguments *values, struct ending *ending)
{
    if (wave_parse(text, length, self->launcher.export.parameters, values, &ending->error) == 0)
        return 0;
    error_prefix(&ending->error, "cannot call %s", self->function);
    return ending_fail(ending, EXIT_REFUSED);
}

/* -1 means that no later line could run either. */
static int run_line(const struct wasiwrap *self, const char *line, size_t length,
                    const struct wave_arguments *fixed, struct ending *ending)
{
    AUTO_STRLIST struct strlist argv = {0};
    strlist_add_all(&argv, self->plan.command);
    AUTO_ARGUMENTS struct wave_arguments values = {0};
    if (takes_values(self)) {
        AUTO_TEXT struct text text = {0};
        text_add(&text, "(");
        text_add_n(&text, line, length);
        text_add(&text, ")");
        if (parse_values(self, text.data, text.length, &values, ending) < 0)
            return 0;
    } else if (words_split(line, length, &argv, &ending->error) < 0) {
        ending_fail(ending, EXIT_REFUSED);
        return 0;
    }
    return instance_run(&self->launcher, &argv, takes_values(self) ? &values : fixed, ending);
}

/* Ends as the first line to fail did. */
static void run_each(const struct wasiwrap *self, const struct wave_arguments *fixed,
                     struct ending *whole)
{
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    ssize_t length;
    for (uint64_t number = 1; (length = getline(&line, &room, stdin)) > 0; number++) {
        length -= line[length - 1] == '\n';
        length -= length > 0 && line[length - 1] == '\r';
        if (strspn(line, " \t") >= (size_t)length)
            continue;
        struct ending ending = {0};
        if (run_line(self, line, (size_t)length, fixed, &ending) < 0) {
            *whole = ending;
            return;
        }
        ending_record(&ending, number);
        if (ending.outcome != OUTCOME_EXIT)
            report("line %" PRIu64 ": %s", number, ending.error.text);
        whole->status = whole->status ? whole->status : ending.status;
    }
    if (!feof(stdin)) {
        error_set_errno(&whole->error, "cannot read standard input");
        ending_fail(whole, EXIT_REFUSED);
    }
}

static void run(struct wasiwrap *self, struct ending *ending)
{
    self->launcher = (struct launcher){.guest = &self->guest,
                                       .world = &self->world,
                                       .watchdog = &self->watchdog,
                                       .once = !self->each};
    if (load(self, ending) < 0 || launcher_link(&self->launcher, self->function, ending) < 0)
        return;
    AUTO_ARGUMENTS struct wave_arguments fixed = {0};
    const char *text = self->argument_text ? self->argument_text : "()";
    if (self->function && !takes_values(self) &&
        parse_values(self, text, strlen(text), &fixed, ending) < 0)
        return;
    *ending = (struct ending){0};
    if (confine(self, &ending->error) < 0)
        ending_fail(ending, EXIT_REFUSED);
    else if (self->each)
        run_each(self, &fixed, ending);
    else
        run_line(self, "", 0, &fixed, ending);
}

/*
 * Start-up goes mostly to page faults. So large buffers come from the heap, to be used again once
 * they are freed, and the heap's first pages come from the kernel in one call.
 */
static void warm_heap(void)
{
    const size_t size = 384 << 10;
    const size_t page = (size_t)getpagesize();
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
    AUTO_FREE char *block = mem_resize(NULL, size, 1);
    madvise(block - (uintptr_t)block % page, size, MADV_POPULATE_WRITE);
}

int main(int argc, char **argv)
{
    static struct wasiwrap self;
    struct error error;
    if (program_start("wasiwrap", &error) < 0 || limits_impose(&error) < 0)
        return refuse(&error);
    int parsed = arguments_parse(&self.plan, FOR_WASIWRAP, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || link_begin(&self.plan, &error) < 0)
        return refuse(&error);

    warm_heap();
    struct ending ending = {0};
    run(&self, &ending);
    watchdog_retire(&self.watchdog);
    ending_record(&ending, 0);
    if (ending.outcome != OUTCOME_EXIT)
        report("%s", ending.error.text);
    /* Wasmtime's threads are still there, and exit handlers would run beside them. */
    _exit(ending.status);
}
