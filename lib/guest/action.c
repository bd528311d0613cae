#include "guest/action.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/exec.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "channel/edits.h"
#include "channel/request.h"
#include "guest/changes.h"
#include "guest/leader.h"
#include "guest/update.h"
#include "guest/user.h"

#define IMAGE_SETTINGS "/.cordon/image"
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct order {
    const struct machine *machine;
    const struct text *request;
    /* The image's env, workdir and user, as records like a request's. */
    struct text image;
};

/* The request's word, or else the image's. */
static const char *setting(const struct order *order, const char *key)
{
    const char *value = request_get(order->request, key);
    if (value == NULL)
        value = request_get(&order->image, key);
    return value && *value ? value : NULL;
}

static int setup(const struct order *order, struct error *error)
{
    return order->machine->setup ? order->machine->setup(order->request, error) : 0;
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

static int put_tree(const struct order *order, const char *path, const struct user *owner,
                    struct error *error)
{
    const struct machine *machine = order->machine;
    bool is_workspace = request_get(order->request, "workspace") != NULL;
    AUTO_FREE char *tree = machine->stage < 0
                               ? str_copy(path)
                               : str_format("/proc/self/fd/%d/%d", machine->stage, getpid());
    AUTO_TEXT struct text manifest = {0};
    if (make_parents(path, error) < 0)
        return -1;

    setfsgid(owner->gid);
    setfsuid(owner->uid);
    if (tree_unpack(STDIN_FILENO, tree, is_workspace ? ledger_note : NULL, &manifest, error) < 0)
        return -1;
    setfsuid(geteuid());
    if (write_all(machine->manifest, manifest.data, manifest.length) < 0)
        return fail_errno(error, "cannot record its files");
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

static int put(const struct order *order, struct error *error)
{
    const char *path = setting(order, "path");
    AUTO_USER struct user owner = {0};
    if (user_find(setting(order, "user"), &owner, error) < 0)
        return -1;
    make_links(order->request);
    if (put_tree(order, path, &owner, error) < 0)
        return fail_prefix(error, "cannot put %s into the VM", path);
    return 0;
}

static int get(const struct order *order, struct error *error)
{
    const int manifest = order->machine->manifest;
    const bool proposes = request_get(order->request, "propose") != NULL;
    AUTO_LEDGER struct ledger ledger = {0};
    AUTO_TEXT struct text proposals = {0};
    if (ledger_load(&ledger, manifest, false, error) < 0 ||
        changes_write(setting(order, "path"), &ledger, stdout, proposes ? &proposals : NULL,
                      error) < 0 ||
        (proposes && ledger_store(&ledger, &proposals, manifest, error) < 0))
        return fail_prefix(error, "cannot collect the changes");
    return 0;
}

static int update(const struct order *order, struct error *error)
{
    const int manifest = order->machine->manifest;
    AUTO_USER struct user owner = {0};
    AUTO_LEDGER struct ledger ledger = {0};
    AUTO_TEXT struct text notes = {0};
    if (ledger_load(&ledger, manifest, request_get(order->request, "applied"), error) < 0)
        return -1;
    if (!order->machine->is_process) {
        if (user_find(setting(order, "user"), &owner, error) < 0)
            return -1;
        setfsgid(owner.gid);
        setfsuid(owner.uid);
    }
    int result = 0;
    const int first = getc(stdin);
    if (first != EOF && ungetc(first, stdin) != EOF)
        result = update_tree(setting(order, "path"), stdin, &ledger, &notes, error);
    /* What was done before a failure is not the sandbox's work either. */
    if (ledger_store(&ledger, &notes, manifest, error) < 0 || result < 0)
        return fail_prefix(error, "cannot bring the host's edits in");
    return 0;
}

static int survey(const struct order *order, struct error *error)
{
    const struct edit_scan scan = {setting(order, "path"), .since = UINT64_MAX};
    return edits_write(&scan, &(struct ledger){0}, -1, order->machine->manifest, error);
}

static void add_variables(const struct text *records)
{
    struct cursor next = cursor_over(records->data, records->length);
    for (const char *variable; (variable = request_next(&next, "env")) != NULL;) {
        if (putenv((char *)variable) != 0 && errno == ENOMEM)
            out_of_memory();
    }
}

static int prepare_command(const struct order *order, struct error *error)
{
    AUTO_USER struct user user = {0};
    if (user_find(setting(order, "user"), &user, error) < 0)
        return -1;
    if (clearenv() != 0 || setenv("PATH", DEFAULT_PATH, 1) < 0 || setenv("HOME", user.home, 1) < 0)
        out_of_memory();
    add_variables(&order->image);
    add_variables(order->request);

    /* An image may name a directory that it does not hold. */
    const char *directory = setting(order, "workdir") ? setting(order, "workdir") : "/";
    if (access(directory, F_OK) < 0 && directory_make(AT_FDCWD, directory, 0755, error) < 0)
        return -1;
    if (chdir(directory) < 0)
        return fail_errno(error, "cannot enter %s in the VM", directory);
    umask((mode_t)request_number(order->request, "umask"));
    return user_become(&user, error);
}

/* As the last link of the chain would have left it. */
static int prepare_inheritor(const struct order *order, struct error *error)
{
    const char *directory = setting(order, "workdir");
    add_variables(order->request);
    chain_announce(CHAIN_NSWRAP);
    chain_announce(CHAIN_LLWRAP);
    umask((mode_t)request_number(order->request, "umask"));
    if (directory != NULL && chdir(directory) < 0)
        return fail_errno(error, "cannot enter %s", directory);
    return 0;
}

static int run(const struct order *order, struct error *error)
{
    AUTO_STRLIST struct strlist argv = {0};
    struct cursor next = cursor_over(order->request->data, order->request->length);
    for (const char *word; (word = request_next(&next, "arg")) != NULL;)
        strlist_add(&argv, word);
    if (argv.count == 0)
        return fail(error, "no command given");
    if ((request_get(order->request, "joined") && request_get(order->request, "terminal") &&
         leader_start(error) < 0) ||
        (order->machine->is_process ? prepare_inheritor : prepare_command)(order, error) < 0)
        return -1;
    return exec_command(argv.items);
}

static const struct {
    const char *name;
    int (*perform)(const struct order *order, struct error *error);
    bool needs_path;
} actions[] = {
    {"setup", setup},   {"put", put, true},       {"run", run},
    {"get", get, true}, {"update", update, true}, {"survey", survey, true},
};

static int perform(struct order *order, struct error *error)
{
    if (!order->machine->is_process &&
        file_read(AT_FDCWD, IMAGE_SETTINGS, REQUEST_LIMIT, &order->image, error) < 0 &&
        error->code != ENOENT)
        return -1;
    const char *name = request_get(order->request, "action");
    for (size_t i = 0; name != NULL && i < COUNT_OF(actions); i++) {
        if (str_equal(name, actions[i].name) && (!actions[i].needs_path || setting(order, "path")))
            return actions[i].perform(order, error);
    }
    return fail(error, "the guest does not understand the request");
}

int action_perform(const struct text *request, const struct machine *machine)
{
    struct error error;
    struct order order = {machine, request};
    /* These messages reach the user, who ran that. */
    const char *name = machine->is_process ? "cordon" : "fcboot";
    int status = program_start(name, &error) < 0 ? -1 : perform(&order, &error);
    text_free(&order.image);
    return status < 0 ? refuse(&error) : status;
}
