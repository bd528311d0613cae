#include "guest/action.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "chain/exec.h"
#include "chain/limits.h"
#include "chain/walls.h"
#include "channel/request.h"
#include "guest/changes.h"
#include "guest/leader.h"
#include "guest/refresh.h"
#include "guest/update.h"
#include "guest/user.h"

#define IMAGE_SETTINGS "/.cordon/image"
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct action_input {
    const struct machine *machine;
    const struct text *request;
    /* The image's env, workdir and user, as records like a request's. */
    struct text image;
};

/* The request's value for a key, or else the image's. */
static const char *setting(const struct action_input *input, const char *key)
{
    const char *value = request_get(input->request, key);
    if (value == NULL)
        value = request_get(&input->image, key);
    return value && *value ? value : NULL;
}

static void add_variables(const struct text *records)
{
    struct cursor next = cursor_over(records->data, records->length);
    for (const char *variable; (variable = request_next(&next, "env")) != NULL;) {
        if (putenv((char *)variable) != 0 && errno == ENOMEM)
            out_of_memory();
    }
}

static void set_environment(const struct action_input *input, const struct user *user)
{
    if (clearenv() != 0 || setenv("PATH", DEFAULT_PATH, 1) < 0 || setenv("HOME", user->home, 1) < 0)
        out_of_memory();
    add_variables(&input->image);
    add_variables(input->request);
}

/* An action's last step, since in a VM it gives up root. */
static int refresh_copy(const struct action_input *input, struct error *error)
{
    AUTO_USER struct user user = {0};
    AUTO_LEDGER struct ledger ledger = {0};
    if (ledger_load(&ledger, input->machine->ledger, error) < 0)
        return -1;
    if (!input->machine->is_process) {
        setfsuid(geteuid());
        if (user_find(setting(input, "user"), &user, error) < 0 || user_become(&user, error) < 0)
            return -1;
        set_environment(input, &user);
    }
    refresh_indexes(setting(input, "path"), &ledger);
    return 0;
}

static int setup(const struct action_input *input, struct error *error)
{
    return input->machine->setup ? input->machine->setup(input->request, error) : 0;
}

static int make_parents(const char *path, struct error *error)
{
    AUTO_FREE char *parent = str_copy(path);
    path_up(parent);
    return directory_make(AT_FDCWD, parent, 0755, error);
}

/* A mount keeps the image's files at that path out of the tree, and the overlay out of its way. */
static int mount_tree(const char *tree, const char *path, bool writable, struct error *error)
{
    struct stat status;
    if (stat(tree, &status) < 0 ||
        ((S_ISDIR(status.st_mode) ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) < 0 &&
         errno != EEXIST) ||
        mount(tree, path, NULL, MS_BIND, NULL) < 0 ||
        (!writable && mount(NULL, path, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL) < 0))
        return fail_errno(error, "cannot mount it");
    return 0;
}

static int put_tree(const struct action_input *input, const char *path, const struct user *owner,
                    struct error *error)
{
    const struct machine *machine = input->machine;
    bool is_workspace = request_get(input->request, "workspace") != NULL;
    AUTO_FREE char *tree = machine->stage < 0
                               ? str_copy(path)
                               : str_format("/proc/self/fd/%d/%d", machine->stage, getpid());
    AUTO_TEXT struct text records = {0};
    if (make_parents(path, error) < 0)
        return -1;

    setfsgid(owner->gid);
    setfsuid(owner->uid);
    if (tree_unpack(STDIN_FILENO, tree, is_workspace ? &records : NULL, error) < 0)
        return error->code == ENOSPC ? fail_advise(error, "raise --disk") : -1;
    setfsuid(geteuid());
    if (ledger_append(machine->ledger, &records, error) < 0)
        return -1;
    return machine->stage < 0 ? 0 : mount_tree(tree, path, is_workspace, error);
}

/* Where the image has something of its own, that stays. */
static void make_links(const struct text *request)
{
    struct error ignored;
    struct cursor next = cursor_over(request->data, request->length);
    for (const char *link; (link = request_next(&next, "link")) != NULL;) {
        const char *target = request_next(&next, "target");
        if (target != NULL && make_parents(link, &ignored) == 0 && symlink(target, link) < 0 &&
            errno != EEXIST)
            report("warning: cannot make the link %s in the VM", link);
    }
}

static int put(const struct action_input *input, struct error *error)
{
    const char *path = setting(input, "path");
    AUTO_USER struct user owner = {0};
    if (user_find(setting(input, "user"), &owner, error) < 0)
        return -1;
    make_links(input->request);
    if (put_tree(input, path, &owner, error) < 0)
        return fail_prefix(error, "cannot put %s into the VM", path);
    return request_get(input->request, "workspace") ? refresh_copy(input, error) : 0;
}

static struct diff_scan scan_of(const struct action_input *input)
{
    const struct machine *machine = input->machine;
    return (struct diff_scan){.root = setting(input, "path"),
                              .ledger = machine->ledger,
                              .notifier =
                                  request_get(input->request, "last") ? NULL : &machine->notifier};
}

static int get(const struct action_input *input, struct error *error)
{
    if (request_get(input->request, "probe") != NULL)
        return changes_probe(scan_of(input), stdout, error);
    const int file = input->machine->proposals;
    const bool proposes = request_get(input->request, "propose") != NULL;
    AUTO_TEXT struct text proposals = {0};
    if (ftruncate(file, 0) < 0)
        return fail_errno(error, "cannot collect the changes");
    if (changes_write(scan_of(input), stdout, proposes ? &proposals : NULL, error) < 0 ||
        ledger_append(file, &proposals, error) < 0)
        return fail_prefix(error, "cannot collect the changes");
    return 0;
}

static int take_edits(const struct action_input *input, struct text *notes, struct error *error)
{
    AUTO_USER struct user owner = {0};
    AUTO_LEDGER struct ledger ledger = {0};
    if (ledger_load(&ledger, input->machine->ledger, error) < 0)
        return -1;
    if (!input->machine->is_process) {
        if (user_find(setting(input, "user"), &owner, error) < 0)
            return -1;
        setfsgid(owner.gid);
        setfsuid(owner.uid);
    }
    return update_tree(setting(input, "path"), STDIN_FILENO, &ledger,
                       request_get(input->request, "in-use") != NULL, notes, error);
}

static int update(const struct action_input *input, struct error *error)
{
    const struct machine *machine = input->machine;
    AUTO_TEXT struct text notes = {0};
    if (request_get(input->request, "applied") != NULL &&
        ledger_append_file(machine->ledger, machine->proposals, error) < 0)
        return -1;
    const int result = request_get(input->request, "empty") ? 0 : take_edits(input, &notes, error);
    /* What was done before a failure is not the sandbox's work either. */
    if (ledger_append(machine->ledger, &notes, error) < 0 || result < 0)
        return fail_prefix(error, "cannot bring the host's edits in");
    return notes.length > 0 ? refresh_copy(input, error) : 0;
}

static int survey(const struct action_input *input, struct error *error)
{
    const struct diff_scan scan = scan_of(input);
    AUTO_DIFF struct diff diff = {0};
    AUTO_TEXT struct text made = {0};
    AUTO_TEXT struct text records = {0};
    /* The holder's records have the contents, and the sandbox may see some files otherwise. */
    if (read_all(STDIN_FILENO, SIZE_MAX / 2, &made) < 0)
        return fail_errno(error, "cannot read what the copy holds");
    if (ledger_append(scan.ledger, &made, error) < 0 || diff_find(&scan, &diff, error) < 0)
        return -1;
    diff_note(&diff, 0, &records);
    return ledger_append(scan.ledger, &records, error) < 0 ? -1 : refresh_copy(input, error);
}

static int succeed(const struct action_input *input, struct error *error)
{
    (void)input, (void)error;
    return 0;
}

static int prepare_command(const struct action_input *input, struct error *error)
{
    AUTO_USER struct user user = {0};
    if (user_find(setting(input, "user"), &user, error) < 0)
        return -1;
    set_environment(input, &user);

    /* An image may name a directory that it does not hold. */
    const char *directory = setting(input, "workdir") ? setting(input, "workdir") : "/";
    if (access(directory, F_OK) < 0 && directory_make(AT_FDCWD, directory, 0755, error) < 0)
        return -1;
    if (chdir(directory) < 0)
        return fail_errno(error, "cannot enter %s in the VM", directory);
    umask((mode_t)request_number(input->request, "umask"));
    return user_become(&user, error);
}

/* As the last link of the chain would have left it. */
static int prepare_inheritor(const struct action_input *input, struct error *error)
{
    const char *directory = setting(input, "workdir");
    add_variables(input->request);
    if (request_get(input->request, "file-size") != NULL) {
        limits_defer(RLIMIT_FSIZE, request_number(input->request, "file-size"));
        limits_defer(RLIMIT_NOFILE, request_number(input->request, "open-files"));
    }
    /* For the advice if the command is not found. */
    note_mark(NOTE_VIEW);
    umask((mode_t)request_number(input->request, "umask"));
    if (directory != NULL && chdir(directory) < 0)
        return fail_errno(error, "cannot enter %s", directory);
    return 0;
}

static int run(const struct action_input *input, struct error *error)
{
    AUTO_STRLIST struct strlist argv = {0};
    struct cursor next = cursor_over(input->request->data, input->request->length);
    for (const char *word; (word = request_next(&next, "arg")) != NULL;)
        strlist_add(&argv, word);
    if (argv.count == 0)
        return fail(error, "no command given");
    if ((request_get(input->request, "joined") && request_get(input->request, "terminal") &&
         leader_start(STDIN_FILENO, error) < 0) ||
        (input->machine->is_process ? prepare_inheritor : prepare_command)(input, error) < 0)
        return -1;
    struct exec command;
    return exec_prepare(&command, argv.items, true, error) < 0 ? -1 : exec_finish(&command);
}

static const struct {
    const char *name;
    int (*perform)(const struct action_input *input, struct error *error);
    bool needs_path;
} actions[] = {
    {"setup", setup},         {"put", put, true},       {"run", run},
    {"get", get, true},       {"update", update, true}, {"survey", survey, true},
    {"whole-trees", succeed},
};

static int perform(struct action_input *input, struct error *error)
{
    if (!input->machine->is_process &&
        file_read(AT_FDCWD, IMAGE_SETTINGS, REQUEST_LIMIT, &input->image, error) < 0 &&
        error->code != ENOENT)
        return -1;
    const char *name = request_get(input->request, "action");
    for (size_t i = 0; name != NULL && i < COUNT_OF(actions); i++) {
        if (str_equal(name, actions[i].name) && (!actions[i].needs_path || setting(input, "path")))
            return actions[i].perform(input, error);
    }
    return fail(error, "the guest does not understand the request");
}

int action_perform(const struct text *request, const struct machine *machine)
{
    struct error error;
    struct action_input input = {.machine = machine, .request = request};
    /* These messages reach the user, so they carry the name of the program that the user ran. */
    const char *name = machine->is_process ? "cordon" : "fcboot";
    int status = program_start(name, &error) < 0 ? -1 : perform(&input, &error);
    text_free(&input.image);
    return status < 0 ? refuse(&error) : status;
}
