#include "policy/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"

/* The words of MAKEFLAGS, in which a backslash escapes a space. */
static void make_flags(const struct policy *policy, struct strlist *words)
{
    const char *flags = getenv("MAKEFLAGS");
    bool passed = false;
    policy_each (rule, policy, KEY_PASS)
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

void caller_make_variables(const struct policy *policy, struct strlist *names)
{
    AUTO_STRLIST struct strlist words = {0};
    make_flags(policy, &words);
    vec_each (word, &words) {
        if (**word != '-' && strchr(*word, '=') != NULL)
            strlist_adopt(names, str_copy_n(*word, strcspn(*word, ":+?=")));
    }
}

static char *jobserver(const struct policy *policy)
{
    AUTO_STRLIST struct strlist words = {0};
    make_flags(policy, &words);
    const char *last = NULL;
    vec_each (word, &words) {
        if (str_after(*word, "--jobserver-auth=") || str_after(*word, "--jobserver-fds="))
            last = strchr(*word, '=') + 1;
    }
    return last ? str_copy(last) : NULL;
}

char *caller_jobserver_fifo(const struct policy *policy)
{
    AUTO_FREE char *address = jobserver(policy);
    const char *path = address ? str_after(address, "fifo:") : NULL;
    struct stat status;
    if (path == NULL || *path != '/' || stat(path, &status) < 0 || !S_ISFIFO(status.st_mode))
        return NULL;
    return str_copy(path);
}

/* make names its pipe even to recipes for which it has closed it, so the number may be reused. */
static void add_pipe(const char *number, descriptor_list *fds)
{
    struct error ignored;
    uint64_t fd;
    struct stat status;
    if (number != NULL && parse_number(number, 3, INT_MAX, &fd, &ignored) == 0 &&
        fcntl((int)fd, F_GETFD) == 0 && fstat((int)fd, &status) == 0 && S_ISFIFO(status.st_mode))
        vec_push(fds, (int)fd);
}

void caller_pipes(const struct policy *policy, char *const *command, descriptor_list *fds)
{
    AUTO_FREE char *address = jobserver(policy);
    AUTO_STRLIST struct strlist ends = {0};
    strlist_add_split(&ends, address, ',');
    vec_each (end, &ends)
        add_pipe(*end, fds);
    for (; *command != NULL; command++) {
        const char *word =
            **command == '-' && strchr(*command, '=') ? strchr(*command, '=') + 1 : *command;
        add_pipe(str_after(word, "/dev/fd/"), fds);
        add_pipe(str_after(word, "/proc/self/fd/"), fds);
    }
}
