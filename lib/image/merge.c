#include "image/merge.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"

enum {
    SYMLINKS_MOST = 40
};

void layer_free(struct layer *layer)
{
    free(layer->items);
    *layer = (struct layer){0};
}

static int parse(const char *raw, struct layer_name *name, struct error *error)
{
    layer_name_parse(raw, name);
    if (name->kind == NAME_LEAVES_ROOT)
        return fail(error, "the path %.200s leaves the root", raw);
    if (name->kind == NAME_TOO_LONG)
        return fail(error, "the path %.200s... is too long", raw);
    return 0;
}

int layer_add(struct image *image, struct layer *layer, const char *raw_name, const char *link,
              struct node **node, struct error *error)
{
    struct layer_name name;
    *node = NULL;
    if (image_count_entry(image, error) < 0 || parse(raw_name, &name, error) < 0)
        return -1;
    /* Old images have AUFS's own files under such names. */
    if (name.kind == NAME_RESERVED)
        return 0;
    struct layer_entry entry = {.kind = name.kind,
                                .path = image_copy(image, name.path, strlen(name.path))};
    if (name.kind == NAME_PLAIN && link != NULL) {
        if (parse(link, &name, error) < 0)
            return -1;
        if (name.kind != NAME_PLAIN)
            return fail(error, "%s is a hard link to a whiteout", entry.path);
        entry.link = image_copy(image, name.path, strlen(name.path));
    } else if (name.kind == NAME_PLAIN) {
        entry.node = *node = image_alloc(image, sizeof(**node));
    }
    vec_push(layer, entry);
    return 0;
}

struct walk {
    struct image *image;
    /* Missing directories are made. Otherwise the walk gives NULL. */
    bool create;
    unsigned symlinks;
    /* The link whose target is being walked, or NULL. */
    const char *link;
    struct error *error;
};

static struct node *descend(struct walk *walk, struct node *at, const char *path, size_t length);

static struct node *follow(struct walk *walk, struct node *at, const char *name,
                           const struct node *link)
{
    const char *outer = walk->link;
    walk->link = name;
    at = descend(walk, *link->target == '/' ? walk->image->root : at, link->target, link->size);
    walk->link = outer;
    return at;
}

static struct node *step(struct walk *walk, struct node *at, const char *name)
{
    if (str_equal(name, ".") || str_equal(name, ".."))
        return name[1] ? at->parent : at;
    struct node *next = directory_get(at, name);
    /* As in an overlay, a directory that a layer only implies hides a lower layer's file. */
    if (next != NULL && walk->create && walk->link == NULL && !S_ISDIR(next->mode) &&
        !S_ISLNK(next->mode) && next->layer != walk->image->layers)
        next = NULL;
    if (next == NULL && walk->link != NULL && walk->image->is_for_host) {
        error_set(walk->error, "its parent %s is a link that leads out of the image", walk->link);
        return NULL;
    }
    if (next == NULL) {
        if (!walk->create || image_count_entry(walk->image, walk->error) < 0)
            return NULL;
        return directory_add(walk->image, at, name, walk->error);
    }
    if (S_ISDIR(next->mode))
        return next;
    if (!S_ISLNK(next->mode))
        error_set(walk->error, "%s is not a directory", name);
    else if (++walk->symlinks > SYMLINKS_MOST)
        error_set(walk->error, "too many levels of symbolic links");
    else
        return follow(walk, at, name, next);
    return NULL;
}

/* The directory that the first `length` bytes of a path lead to, as under chroot(2). */
static struct node *descend(struct walk *walk, struct node *at, const char *path, size_t length)
{
    for (size_t start = 0, size; at != NULL && start < length; start += size + 1) {
        char name[NAME_MAX + 1];
        size = strcspn(path + start, "/");
        if (size > NAME_MAX) {
            error_set(walk->error, "a name is too long");
            return NULL;
        }
        memcpy(name, path + start, size);
        name[size] = '\0';
        if (size > 0)
            at = step(walk, at, name);
    }
    return at;
}

/* For an opaque marker the directory itself; otherwise the one that holds the path. */
static struct node *locate(struct image *image, enum name_kind kind, const char *path, bool create,
                           struct error *error)
{
    struct walk walk = {.image = image, .create = create, .error = error};
    const size_t length = kind == NAME_OPAQUE ? strlen(path) : (size_t)(path_base(path) - path);
    return descend(&walk, image->root, path, length);
}

static bool is_directory(const struct layer_entry *entry)
{
    return entry->node != NULL && S_ISDIR(entry->node->mode);
}

/* A link that this layer replaces with a directory must not lead its whiteouts elsewhere. */
static void drop_replaced_link(struct image *image, const struct layer_entry *entry)
{
    struct error ignored;
    struct node *parent = locate(image, entry->kind, entry->path, false, &ignored);
    const struct node *old = parent ? directory_get(parent, path_base(entry->path)) : NULL;
    if (old != NULL && S_ISLNK(old->mode))
        directory_set(image, parent, path_base(entry->path), NULL);
}

static void white_out(struct image *image, const struct layer_entry *entry)
{
    struct error ignored;
    struct node *directory = locate(image, entry->kind, entry->path, false, &ignored);
    if (directory != NULL && entry->kind == NAME_OPAQUE)
        directory_empty(directory);
    else if (directory != NULL)
        directory_set(image, directory, path_base(entry->path), NULL);
}

static int place_directory(struct image *image, struct node *parent, const char *name,
                           const struct node *model, struct error *error)
{
    struct node *node = *name ? directory_get(parent, name) : parent;
    if (node == NULL || !S_ISDIR(node->mode))
        node = directory_add(image, parent, name, error);
    if (node == NULL)
        return -1;
    node->mode = model->mode;
    node->uid = model->uid;
    node->gid = model->gid;
    node->modified = model->modified;
    node->attributes = model->attributes;
    return 0;
}

static int place(struct image *image, const struct layer_entry *entry, struct error *error)
{
    const char *name = path_base(entry->path);
    struct node *parent = locate(image, entry->kind, entry->path, true, error);
    if (parent == NULL)
        return -1;
    if (entry->kind == NAME_OPAQUE)
        return 0;
    if (is_directory(entry))
        return place_directory(image, parent, name, entry->node, error);
    if (*name == '\0')
        return fail(error, "the root is not a directory");

    struct node *node = entry->node;
    if (entry->link != NULL) {
        const struct node *holder = locate(image, NAME_PLAIN, entry->link, false, error);
        node = holder ? directory_get(holder, path_base(entry->link)) : NULL;
        if (node == NULL || S_ISDIR(node->mode))
            return fail(error, "a hard link to /%s, which is not a file in the image", entry->link);
    }
    node->layer = image->layers;
    directory_set(image, parent, name, node);
    return 0;
}

/* Whiteouts go first wherever they stand, since they apply only to the layers below. */
int layer_merge(struct image *image, const struct layer *layer, struct error *error)
{
    image->layers++;
    vec_each (entry, layer) {
        if (is_directory(entry))
            drop_replaced_link(image, entry);
    }
    vec_each (entry, layer) {
        if (entry->kind != NAME_PLAIN)
            white_out(image, entry);
    }
    vec_each (entry, layer) {
        if (entry->kind != NAME_WHITEOUT && place(image, entry, error) < 0)
            return fail_prefix(error, "/%.500s", entry->path);
    }
    return 0;
}
