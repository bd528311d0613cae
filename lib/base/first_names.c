#include "base/first_names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct first_name {
    dev_t device;
    ino_t inode;
    char name[];
};

static int by_inode(const void *a, const void *b)
{
    const struct first_name *one = a, *other = b;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return (one->device > other->device) - (one->device < other->device);
}

const char *first_names_meet(struct first_names *names, const struct stat *status, const char *name)
{
    if (status->st_nlink < 2 || S_ISDIR(status->st_mode))
        return NULL;
    struct first_name *this = mem_alloc(sizeof(*this) + strlen(name) + 1);
    *this = (struct first_name){status->st_dev, status->st_ino};
    memcpy(this->name, name, strlen(name) + 1);
    struct first_name **first = tsearch(this, &names->tree, by_inode);
    if (first == NULL)
        out_of_memory();
    if (*first == this)
        return NULL;
    free(this);
    return (*first)->name;
}

void first_names_free(struct first_names *names)
{
    tdestroy(names->tree, free);
    names->tree = NULL;
}
