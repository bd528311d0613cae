#include "workspace/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "base/units.h"

/* The words of MAKEFLAGS, in which a backslash escapes a space. */
static void make_flags(const struct plan *plan, struct strlist *words)
{
    const char *flags = getenv("MAKEFLAGS");
    bool passed = false;
    plan_each (rule, plan, KEY_PASS)
        passed |= str_equal(rule->value, "MAKEFLAGS");
    while (passed && flags != NULL && *(flags += strspn(flags, " ")) != '\0') {
        struct text word = {0};
        for (; *flags != '\0' && *flags != ' '; flags++) {
            flags += *flags == '\\' && flags[1] != '\0';
            text_add_n(&word, flags, 1);
        }
        strlist_adopt(words, text_take(&word));
    }
}

/* make doubles each dollar sign in MAKEFLAGS, and may halve those that it exports. */
static bool same_but_for_dollars(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "$");
        b += strspn(b, "$");
        if (*a != *b || *a == '\0')
            return *a == *b;
    }
}

void caller_make_variables(const struct plan *plan, struct strlist *names)
{
    AUTO_STRLIST struct strlist words = {0};
    make_flags(plan, &words);
    vec_each (word, &words) {
        const char *equals = strchr(*word, '=');
        if (**word == '-' || equals == NULL)
            continue;
        AUTO_FREE char *name = str_copy_n(*word, strcspn(*word, ":+?="));
        const char *value = getenv(name);
        if (value != NULL && same_but_for_dollars(value, equals + 1))
            strlist_add(names, name);
    }
}

static char *jobserver(const struct plan *plan)
{
    AUTO_STRLIST struct strlist words = {0};
    make_flags(plan, &words);
    const char *last = NULL;
    vec_each (word, &words) {
        if (str_after(*word, "--jobserver-auth=") || str_after(*word, "--jobserver-fds="))
            last = strchr(*word, '=') + 1;
    }
    return last ? str_copy(last) : NULL;
}

char *caller_jobserver_fifo(const struct plan *plan)
{
    AUTO_FREE char *address = jobserver(plan);
    const char *path = address ? str_after(address, "fifo:") : NULL;
    struct stat status;
    /* By make's name for it, so that the variable cannot open up some daemon's FIFO. */
    if (path == NULL || *path != '/' || !str_after(path_base(path), "GMfifo") ||
        lstat(path, &status) < 0 || !S_ISFIFO(status.st_mode))
        return NULL;
    return str_copy(path);
}

/* make names its pipe even to recipes for which it has closed it, so the number may be reused. */
static void add_pipe(const char *number, struct plan *plan)
{
    struct error ignored;
    uint64_t fd;
    struct stat status;
    if (number != NULL && parse_number(number, 3, INT_MAX, &fd, &ignored) == 0 &&
        fcntl((int)fd, F_GETFD) == 0 && fstat((int)fd, &status) == 0 && S_ISFIFO(status.st_mode))
        vec_push(&plan->descriptors, (int)fd);
}

void caller_pipes(struct plan *plan)
{
    char *const *command = plan->command;
    AUTO_FREE char *address = jobserver(plan);
    AUTO_STRLIST struct strlist ends = {0};
    strlist_add_split(&ends, address, ',');
    vec_each (end, &ends)
        add_pipe(*end, plan);
    for (; *command != NULL; command++) {
        const char *word =
            **command == '-' && strchr(*command, '=') ? strchr(*command, '=') + 1 : *command;
        add_pipe(str_after(word, "/dev/fd/"), plan);
        add_pipe(str_after(word, "/proc/self/fd/"), plan);
    }
}

void caller_leave_workspace(void)
{
    AUTO_FREE char *here = realpath(".", NULL);
    AUTO_FREE char *home = dirs_home();
    const bool is_project = here != NULL && (home == NULL || path_below(home, here) == NULL);
    AUTO_STRLIST struct strlist directories = {0};
    AUTO_TEXT struct text path = {0};
    strlist_add_split(&directories, getenv("PATH"), ':');
    vec_each (directory, &directories) {
        AUTO_FREE char *real = **directory == '/' ? realpath(*directory, NULL) : NULL;
        AUTO_FREE char *marker = str_format("%s/../pyvenv.cfg", *directory);
        if (real != NULL && !(is_project && path_below(real, here)) &&
            strstr(*directory, "/node_modules/.bin") == NULL && access(marker, F_OK) < 0)
            text_addf(&path, "%s%s", path.length ? ":" : "", *directory);
    }
    variable_set("PATH", path.length ? path.data : "/usr/bin:/bin");
}
