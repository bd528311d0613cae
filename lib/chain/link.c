#include "chain/link.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/events.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "chain/duties.h"
#include "chain/walls.h"
#include "plan/wire.h"

#define NOTE_PLAN "plan"
#define NOTE_HELPER_PLAN "helper-plan"
#define NOTE_PROGRAMS "programs"
#define FORWARDED "set:"

static const char links[] = "askwrap,cgwrap,egressctl,nswrap,llwrap,scwrap,fcboot,fcsnap,wasiwrap,"
                            "cordon-changes,cordon-explain,cordon-trace,holdwrap,otelwrap";

static char *installed_path(const char *name)
{
    struct error absent;
    const int directory = note_get_fd(NOTE_PROGRAMS);
    if (str_after(name, "cordon-") && !str_equal(name, "cordon-sh"))
        return program_find(name, &absent);
    return directory < 0 ? path_join(program_directory(), name)
                         : str_format("/proc/self/fd/%d/%s", directory, name);
}

static bool names_file(const char *command, const struct stat *ours)
{
    struct stat named;
    if (stat(command, &named) == 0)
        return named.st_dev == ours->st_dev && named.st_ino == ours->st_ino;
    /* A view need not show the directory. */
    AUTO_FREE char *usual = path_join(program_directory(), path_base(command));
    return str_equal(command, usual);
}

static char *find_among(const char *command, const char *names)
{
    const char *name = path_base(command);
    if (strchr(name, ',') != NULL || !str_list_has(names, ',', name))
        return NULL;
    AUTO_FREE char *path = installed_path(name);
    struct stat ours;
    if (path == NULL || stat(path, &ours) < 0 || (name != command && !names_file(command, &ours)))
        return NULL;
    return str_copy(path);
}

char *link_find(const char *command)
{
    return find_among(command, links);
}

char *link_or_launcher_find(const char *command)
{
    char *link = link_find(command);
    return link != NULL || note_has(NOTE_VIEW) || note_has(NOTE_LANDLOCK)
               ? link
               : find_among(command, "cordon,cordon-sh");
}

bool link_follows(const char *command)
{
    AUTO_FREE char *path = link_or_launcher_find(command);
    return path != NULL;
}

int links_keep_in_reach(struct error *error)
{
    if (note_get_fd(NOTE_PROGRAMS) >= 0)
        return 0;
    const int directory = open(program_directory(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_errno(error, "cannot open %s", program_directory());
    note_set_fd(NOTE_PROGRAMS, directory);
    return 0;
}

int link_begin(const struct plan *plan, struct error *error)
{
    if (plan->command[0] == NULL)
        return fail(error, "no command given; see --help");
    if (events_open(plan->events, error) < 0)
        return -1;
    AUTO_FREE char *next = events_fd() >= 0 ? link_find(plan->command[0]) : NULL;
    events_note_link(next ? NULL : plan->command[0]);
    duties_note(plan);
    return 0;
}

int link_drop_privilege(struct error *error)
{
    return privilege_keep_only(note_has(NOTE_ROOT) ? CAP_TO_MASK(CAP_DAC_OVERRIDE) : 0, error);
}

int link_refuse(const struct error *error)
{
    refuse(error);
    struct event event = event_begin_end(OUTCOME_FAILURE, EXIT_REFUSED);
    event_end(&event);
    return EXIT_REFUSED;
}

static int take(struct plan *plan, const char *note, struct error *error)
{
    const struct text *bytes = note_get_bytes(note);
    const int result = bytes == NULL ? 0 : plan_read(plan, bytes, error) < 0 ? -1 : 1;
    note_set(note, NULL);
    if (result > 0)
        best_effort_hand_on(&plan->effort);
    return result;
}

int link_take_plan(struct plan *plan, struct error *error)
{
    if (plan->rules.count == 0)
        return take(plan, NOTE_PLAN, error) < 0 ? -1 : 0;
    if (note_has(NOTE_PLAN)) {
        AUTO_FREE char *why = str_format("%s has a policy of its own, from its flags, in place of "
                                         "the one before it: move those to the first link",
                                         program_name());
        note_set(NOTE_REPLACED, why);
        duties_advise(why);
    }
    return 0;
}

void link_hand_on(struct plan *plan, unsigned programs)
{
    duties_meet(plan, programs);
    plan->done |= programs;
    struct text bytes = {0};
    /* Past a link that was given no policy, the plan goes on as it came. */
    if (plan->rules.count == 0)
        return;
    plan_write(plan, FOR_PROCESS & ~plan->done, &bytes);
    note_set_bytes(NOTE_PLAN, &bytes);
}

void helper_hand_plan(const struct plan *plan, unsigned programs)
{
    struct text bytes = {0};
    if (plan == NULL) {
        note_set(NOTE_HELPER_PLAN, NULL);
        return;
    }
    plan_write(plan, programs, &bytes);
    note_set_bytes(NOTE_HELPER_PLAN, &bytes);
}

int helper_take_plan(struct plan *plan, struct error *error)
{
    return take(plan, NOTE_HELPER_PLAN, error);
}

static void forward_flag(const struct rule *rule, unsigned programs, struct strlist *argv)
{
    const char *flag = key_flag(rule->key, programs);
    if (key_specs[rule->key].kind == VALUE_SWITCH) {
        strlist_adopt(argv, str_format("--%s%s", flag, rule->number ? "" : "=no"));
        return;
    }
    strlist_adopt(argv, rule->key == KEY_INCLUDE ? str_copy("-p") : str_format("--%s", flag));
    if (rule->key != KEY_SET) {
        strlist_adopt(argv, str_format("%s%s", rule->optional ? "-" : "", rule->value));
        return;
    }
    const size_t length = strcspn(rule->value, "=");
    AUTO_FREE char *note = str_format(FORWARDED "%.*s", (int)length, rule->value);
    note_set(note, rule->value + length + 1);
    strlist_adopt(argv, str_copy_n(rule->value, length));
}

void plan_forward(const struct plan *plan, unsigned programs, struct strlist *argv)
{
    plan_each_flag (rule, plan) {
        if (key_specs[rule->key].programs & programs)
            forward_flag(rule, programs, argv);
    }
    if (plan->effort.everything)
        strlist_add(argv, "--best-effort");
    vec_each (feature, &plan->effort.features)
        strlist_adopt(argv, str_format("--best-effort=%s", *feature));
}

const char *plan_forwarded_value(const char *name)
{
    AUTO_FREE char *note = str_format(FORWARDED "%s", name);
    return note_get(note);
}
