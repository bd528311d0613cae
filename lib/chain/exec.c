#include "chain/exec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/events.h"
#include "base/loader.h"
#include "base/notes.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/tool.h"
#include "chain/duties.h"
#include "chain/limits.h"
#include "chain/link.h"
#include "chain/walls.h"

#define KEY_NOTE "exec-key"
#define PATH_NOTE "search-path"
#define UNPRIVILEGED_NOTE "unprivileged"

static uint64_t exec_key[2];

void exec_set_key(const uint64_t key[2])
{
    AUTO_FREE char *value = str_format("%" PRIx64 " %" PRIx64, key[0], key[1]);
    note_set(KEY_NOTE, value);
}

void exec_remember_path(void)
{
    note_set(PATH_NOTE, getenv("PATH"));
}

static void load_key(void)
{
    const char *value = note_get(KEY_NOTE);
    if (value != NULL) {
        char *rest;
        exec_key[0] = strtoull(value, &rest, 16);
        exec_key[1] = strtoull(rest, NULL, 16);
    }
}

static void execute(const char *path, char *const *argv)
{
    syscall(SYS_execve, path, argv, environ, exec_key[0], exec_key[1]);
}

/* As execvp does, this gives a file of no known format to the shell. */
static void execute_or_interpret(const char *path, char *const *argv)
{
    execute(path, argv);
    if (errno != ENOEXEC || !loader_is_text(path))
        return;
    AUTO_STRLIST struct strlist words = {0};
    strlist_add(&words, "/bin/sh");
    strlist_add(&words, "--");
    strlist_add(&words, path);
    strlist_add_all(&words, argv + 1);
    execute(words.items[0], words.items);
    errno = ENOEXEC;
}

/* What to add to a complaint about a missing file, if the view lacks the system's programs. */
static const char *advise_base(void)
{
    return note_has(NOTE_VIEW) && !note_has(NOTE_IMAGE) && access("/usr/bin", F_OK) < 0
               ? "; -p default or -p base gives the system's programs"
               : "";
}

static int cannot_execute(const char *path, int code)
{
    struct error error;
    loader_explain(path, code, note_has(NOTE_VIEW), exec_key, &error);
    report("%s%s", error.text, code == ENOENT ? advise_base() : "");
    return code == ENOENT && access(path, F_OK) < 0 ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static int search(const char *directories, char *const *argv)
{
    AUTO_FREE char *first = NULL;
    int first_code = 0;
    for (const char *next = directories; next != NULL && *argv[0] != '\0';) {
        size_t length = strcspn(next, ":");
        AUTO_FREE char *directory = length ? str_copy_n(next, length) : str_copy(".");
        AUTO_FREE char *path = path_join(directory, argv[0]);
        next = next[length] ? next + length + 1 : NULL;

        struct stat status;
        if (stat(path, &status) < 0 || S_ISDIR(status.st_mode))
            continue;
        execute_or_interpret(path, argv);
        if (errno != EACCES && errno != ENOENT)
            return cannot_execute(path, errno);
        if (first == NULL) {
            first_code = errno;
            first = str_copy(path);
        }
    }
    if (first != NULL)
        return cannot_execute(first, first_code);
    report("cannot execute %s: command not found%s%s", argv[0],
           note_has(NOTE_IMAGE)  ? " in the image"
           : note_has(NOTE_VIEW) ? " in the granted paths; --rox gives one"
                                 : "",
           advise_base());
    return EXIT_NOT_FOUND;
}

void exec_without_privilege(void)
{
    note_mark(UNPRIVILEGED_NOTE);
}

static int leave_chain(struct error *error)
{
    if (duties_check(error) < 0 || events_hand_on(false, error) < 0 || limits_impose(error) < 0)
        return -1;
    return note_has(UNPRIVILEGED_NOTE) && geteuid() == 0 ? privilege_drop(error) : 0;
}

int exec_prepare(struct exec *exec, char *const *argv, bool is_last, struct error *error)
{
    *exec = (struct exec){.argv = argv, .tool = is_last ? NULL : link_or_launcher_find(argv[0])};
    load_key();
    if ((exec->tool ? tool_hand_on(error) : leave_chain(error)) == 0)
        return 0;
    free(exec->tool);
    return -1;
}

int exec_finish(struct exec *exec)
{
    AUTO_FREE char *tool = exec->tool;
    char *const *argv = exec->argv;
    if (tool == NULL && strchr(argv[0], '/') == NULL) {
        const char *path = getenv("PATH") ? getenv("PATH") : note_get(PATH_NOTE);
        return search(path && *path ? path : "/usr/local/bin:/usr/bin:/bin", argv);
    }
    execute_or_interpret(tool ? tool : argv[0], argv);
    return cannot_execute(tool ? tool : argv[0], errno);
}

int exec_command(char *const *argv)
{
    struct exec exec;
    struct error error;
    return exec_prepare(&exec, argv, false, &error) < 0 ? refuse(&error) : exec_finish(&exec);
}
