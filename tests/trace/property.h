/* What the parts of explain-property share. */
#pragma once

#include <sys/types.h>

#include "base/strlist.h"
#include "base/text.h"

struct node {
    char *path;
    mode_t type;
    /* For a link: the node that it leads to in the end. */
    size_t target;
};

struct scene {
    uint64_t random;
    char *top;
    VEC(struct node) nodes;
    VEC(int) listeners;
    /* The paths to ask about; some do not exist. */
    struct strlist subjects;
    struct text plan;
    bool copies;
};

/* property_scene.c: a tree in the new directory `top`, and a policy for it, from the seed alone. */
void scene_make(struct scene *scene, uint64_t seed, const char *top);
void scene_remove(struct scene *scene);
size_t scene_pick(struct scene *scene, size_t count);

/* property_probe.c: tries each pair of ACTION and PATH, and prints 1 or 0 for it. */
int probe_all(char **words);

_Noreturn void die(const char *what);
