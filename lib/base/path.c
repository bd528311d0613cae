#include "base/path.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

char *path_join(const char *directory, const char *name)
{
    if (*name == '/')
        return str_copy(name);
    struct text path = {0};
    text_add(&path, directory);
    if (*name != '\0' && path.length > 0 && path.data[path.length - 1] != '/')
        text_add(&path, "/");
    text_add(&path, name);
    return text_take(&path);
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
