#include "base/chain.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/strlist.h"
#include "base/text.h"

#define KEPT_PREFIX CHAIN_PREFIX "_KEPT_"

static const char links[] = "cgwrap,egressctl,nswrap,llwrap,scwrap,fcboot,fcsnap,wasiwrap,"
                            "cordon-changes,cordon-trace,holdwrap,otelwrap";

void chain_setenv(const char *name, const char *value)
{
    if (value == NULL)
        unsetenv(name);
    else if (setenv(name, value, 1) < 0)
        out_of_memory();
}

void chain_announce(const char *word)
{
    const char *words = getenv(CHAIN_PREFIX);
    AUTO_FREE char *more = words ? str_format("%s,%s", words, word) : str_copy(word);
    chain_setenv(CHAIN_PREFIX, more);
}

bool chain_has(const char *word)
{
    return str_list_has(getenv(CHAIN_PREFIX), ',', word);
}

const char *chain_getenv(const char *name)
{
    AUTO_FREE char *kept = chain_has(CHAIN_LLWRAP) ? str_format(KEPT_PREFIX "%s", name) : NULL;
    const char *value = kept ? getenv(kept) : NULL;
    return value ? value : getenv(name);
}

void chain_keep(const char *name)
{
    AUTO_FREE char *kept = str_format(KEPT_PREFIX "%s", name);
    const char *value = chain_getenv(name);
    chain_setenv(kept, value ? value : "");
}

void chain_end(void)
{
    char **kept = environ;
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        if (!str_after(*entry, CHAIN_PREFIX))
            *kept++ = *entry;
    }
    if (kept != NULL)
        *kept = NULL;
}

/* For a program in libexec, the bin directory that goes with it. */
static const char *own_directory(void)
{
    static const char libexec[] = "/libexec/cordon";
    static char directory[PATH_MAX];
    if (*directory == '\0' && readlink("/proc/self/exe", directory, sizeof(directory) - 1) > 0) {
        path_up(directory);
        const size_t length = strlen(directory);
        char *tail = directory + (length < strlen(libexec) ? 0 : length - strlen(libexec));
        if (str_equal(directory, PKGLIBEXECDIR))
            memcpy(directory, BINDIR, sizeof(BINDIR));
        else if (str_equal(tail, libexec))
            memcpy(tail, "/bin", sizeof("/bin"));
    }
    return *directory ? directory : BINDIR;
}

char *chain_find(const char *name, struct error *error)
{
    static const char *const places[] = {"", "../libexec/cordon", PKGLIBEXECDIR};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *directory = path_join(own_directory(), places[i]);
        AUTO_FREE char *path = path_join(directory, name);
        if (access(path, X_OK) == 0)
            return str_copy(path);
    }
    error_set(error, "cannot find %s beside %s; configure's summary says whether it was built",
              name, own_directory());
    return NULL;
}

char *chain_next(const char *command)
{
    const char *name = path_base(command);
    if (strchr(name, ',') != NULL || !str_list_has(links, ',', name))
        return NULL;
    struct error absent;
    AUTO_FREE char *path =
        str_after(name, "cordon-") ? chain_find(name, &absent) : path_join(own_directory(), name);
    struct stat ours;
    struct stat named;
    if (path == NULL || stat(path, &ours) < 0)
        return NULL;
    if (name != command &&
        (stat(command, &named) < 0 || named.st_dev != ours.st_dev || named.st_ino != ours.st_ino))
        return NULL;
    return str_copy(path);
}
