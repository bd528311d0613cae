#include "base/path.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

char *path_join(const char *directory, const char *name)
{
    if (*name == '/')
        return str_copy(name);
    const size_t head = strlen(directory);
    const size_t tail = strlen(name);
    char *path = mem_resize(NULL, head + tail + 2, 1);
    char *end = mempcpy(path, directory, head);
    if (tail > 0 && head > 0 && end[-1] != '/')
        *end++ = '/';
    memcpy(end, name, tail + 1);
    return path;
}

char *path_absolute(const char *path, struct error *error)
{
    if (*path == '/')
        return str_copy(path);
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (directory == NULL) {
        error_set_errno(error, "cannot find the working directory");
        return NULL;
    }
    return path_join(directory, path);
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash == NULL || str_equal(path, "/"))
        return false;
    slash[slash == path] = '\0';
    return true;
}

char *path_parent(const char *path)
{
    char *parent = str_copy(path);
    path_up(parent);
    return parent;
}

const char *path_below(const char *path, const char *directory)
{
    const char *rest = str_after(path, directory);
    if (rest == NULL || *rest == '\0' || str_equal(directory, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

static int rank(char c)
{
    if (c == '/')
        return 1;
    return c == '\0' ? 0 : (unsigned char)c + 1;
}

int path_compare(const char *a, const char *b)
{
    while (*a != '\0' && *a == *b) {
        a++;
        b++;
    }
    return rank(*a) - rank(*b);
}
