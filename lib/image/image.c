#include "image/image.h"

#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/program.h"
#include "base/units.h"

enum {
    DEFAULT_ENTRY_LIMIT = 2000000,
    /* Names, link targets and attributes may take this much memory, and more with each entry. */
    MEMORY_ALLOWANCE = 64 << 20,
    MEMORY_PER_ENTRY = 512,
    CHUNK_BYTES = 256 << 10,
    PROGRESS_MS = 100,
};

static struct node *new_directory(struct image *image, struct node *parent)
{
    struct node *node = image_alloc(image, sizeof(*node));
    node->mode = S_IFDIR | 0755;
    node->parent = parent ? parent : node;
    vec_push(&image->directories, node);
    return node;
}

void image_init(struct image *image, int fd, const struct image_options *options)
{
    *image = (struct image){.options = options};
    store_init(&image->store, fd, options->size ? options->size : DEFAULT_SIZE_LIMIT);
    image->root = new_directory(image, NULL);
}

void image_free(struct image *image)
{
    if (image->progress_shown)
        fputs("\r\033[K", stderr);
    vec_each (directory, &image->directories)
        directory_empty(*directory);
    vec_each (chunk, &image->chunks)
        free(*chunk);
    free(image->directories.items);
    free(image->chunks.items);
    text_free(&image->settings);
    store_free(&image->store);
}

void *image_alloc(struct image *image, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > image->chunk_left || image->chunks.count == 0) {
        image->chunk_left = size > CHUNK_BYTES ? size : CHUNK_BYTES;
        image->allocated += image->chunk_left;
        vec_push(&image->chunks, mem_alloc(image->chunk_left));
    }
    image->chunk_left -= size;
    return image->chunks.items[image->chunks.count - 1] + image->chunk_left;
}

char *image_copy(struct image *image, const void *bytes, size_t length)
{
    char *copy = image_alloc(image, length + 1);
    return length > 0 ? memcpy(copy, bytes, length) : copy;
}

void image_show_progress(struct image *image)
{
    if (!image->options->show_progress || now_ms() < image->progress_due)
        return;
    image->progress_due = now_ms() + PROGRESS_MS;
    image->progress_shown = true;
    fprintf(stderr, "\r%s: %" PRIu64 " entries, %" PRIu64 " MiB\033[K", program_name(),
            image->entries, image->store.received * BLOCK_BYTES >> 20);
}

int image_count_entry(struct image *image, struct error *error)
{
    const uint64_t limit = image->options->inodes ? image->options->inodes : DEFAULT_ENTRY_LIMIT;
    image_show_progress(image);
    if (++image->entries <= limit &&
        image->allocated <= MEMORY_ALLOWANCE + limit * MEMORY_PER_ENTRY)
        return 0;
    image->store.broken = true;
    if (image->entries > limit)
        return fail(error, "the sources have more than %" PRIu64 " entries; see --inodes", limit);
    return fail(error, "the sources' names and attributes take too much memory; see --inodes");
}

void node_add_attribute(struct image *image, struct node *node, const char *name, const void *value,
                        size_t length)
{
    if (!str_after(name, "user.") && !str_after(name, "security.") &&
        !str_after(name, "trusted.") && !str_equal(name, "system.posix_acl_access") &&
        !str_equal(name, "system.posix_acl_default"))
        return;
    struct attribute *attribute = image_alloc(image, sizeof(*attribute));
    *attribute = (struct attribute){
        .next = node->attributes,
        .name = image_copy(image, name, strlen(name)),
        .value = image_copy(image, value, length),
        .length = length,
    };
    node->attributes = attribute;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(((const struct name *)a)->text, ((const struct name *)b)->text);
}

static struct name *find(const struct node *directory, const char *text)
{
    struct name *const *found = tfind(&(struct name){.text = text}, &directory->names, by_text);
    return found ? *found : NULL;
}

struct node *directory_get(const struct node *directory, const char *name)
{
    const struct name *found = find(directory, name);
    return found ? found->node : NULL;
}

void directory_set(struct image *image, struct node *directory, const char *name, struct node *node)
{
    struct name *entry = find(directory, name);
    if (entry == NULL) {
        entry = image_alloc(image, sizeof(*entry));
        entry->text = image_copy(image, name, strlen(name));
        if (tsearch(entry, &directory->names, by_text) == NULL)
            out_of_memory();
    }
    entry->node = node;
}

struct node *directory_add(struct image *image, struct node *parent, const char *name,
                           struct error *error)
{
    /* Symbolic links could otherwise nest directories without end. */
    const size_t path_length = parent->path_length + 1 + strlen(name);
    if (path_length > PATH_MAX) {
        error_set(error, "the path is too long");
        return NULL;
    }
    struct node *node = new_directory(image, parent);
    node->path_length = path_length;
    directory_set(image, parent, name, node);
    return node;
}

static void keep_name(void *name)
{
    (void)name;
}

void directory_empty(struct node *directory)
{
    tdestroy(directory->names, keep_name);
    directory->names = NULL;
}

static void collect(const void *item, VISIT visit, void *context)
{
    struct name_list *list = context;
    struct name *name = *(struct name *const *)item;
    if ((visit == postorder || visit == leaf) && name->node != NULL)
        vec_push(list, name);
}

void directory_names(const struct node *directory, struct name_list *list)
{
    list->count = 0;
    twalk_r(directory->names, collect, list);
}
