#include "base/exec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/events.h"
#include "base/loader.h"
#include "base/path.h"
#include "base/program.h"

#define KEY_VARIABLE CHAIN_PREFIX "_EXEC_KEY"

/* What the chain said, kept from before its variables are removed. */
static uint64_t exec_key[2];
static bool in_view;

void exec_set_key(const uint64_t key[2])
{
    AUTO_FREE char *value = str_format("%" PRIx64 " %" PRIx64, key[0], key[1]);
    chain_setenv(KEY_VARIABLE, value);
}

void exec_remember_path(void)
{
    chain_keep("PATH");
}

static void load_key(void)
{
    const char *value = getenv(KEY_VARIABLE);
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

static int cannot_execute(const char *path, int code)
{
    struct error error;
    loader_explain(path, code, in_view, exec_key, &error);
    report("%s", error.text);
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
    report("cannot execute %s: command not found%s", argv[0],
           in_view ? " in the granted paths; --rox gives one" : "");
    return EXIT_NOT_FOUND;
}

int exec_command(char *const *argv)
{
    const char *path = getenv("PATH") ? getenv("PATH") : chain_getenv("PATH");
    AUTO_FREE char *directories = str_copy(path && *path ? path : "/usr/local/bin:/usr/bin:/bin");
    /* With both walls up the chain is over: what follows is the command, whatever its name. */
    const bool over = chain_has(CHAIN_LLWRAP) && str_equal(program_name(), "scwrap");
    AUTO_FREE char *tool = over ? NULL : chain_next(argv[0]);

    struct error error;
    if (events_hand_on(tool != NULL, &error) < 0)
        return refuse(&error);
    load_key();
    in_view = chain_has(CHAIN_NSWRAP);
    if (tool == NULL) {
        chain_setenv(KEY_VARIABLE, NULL);
        if (chain_has(CHAIN_LLWRAP))
            chain_end();
    }

    if (tool == NULL && strchr(argv[0], '/') == NULL)
        return search(directories, argv);
    execute_or_interpret(tool ? tool : argv[0], argv);
    return cannot_execute(tool ? tool : argv[0], errno);
}
