#include "git/history_walk.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "git/history_hash.h"
#include "git/history_store.h"

enum {
    PATIENCE_MS = 10000,
    /* Once a question has run out of time, so that fifty files do not take fifty times as long. */
    SHORT_PATIENCE_MS = 500,
};

struct sighting {
    uint32_t mode;
    struct object_id id;
};

/* A path, and everything that it has been in the commits read so far. */
struct place {
    char *name;
    /* Sets of tsearch(3), which no choice of names can make slow. */
    void *children;
    void *sightings;
    const struct sighting *latest;
    bool was_file;
    /* The sightings that are trees, of which the first `listed` have given their entries. */
    object_ids trees;
    size_t listed;
};

struct walk {
    char *common_dir;
    char *tips;
    struct store store;
    struct object object;
    uint64_t patience_ms;
    /* Tips and ancestors as they were found, of which the first `visited` have been read. */
    object_ids queue;
    size_t visited;
    void *queued;
    /* That of the first commit read, or 0. */
    size_t hash_size;
    struct place root;
};

static int by_id(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct object_id));
}

static int by_sighting(const void *a, const void *b)
{
    const struct sighting *left = a;
    const struct sighting *right = b;
    if (left->mode != right->mode)
        return left->mode < right->mode ? -1 : 1;
    return by_id(&left->id, &right->id);
}

/* A place starts with its name, so a pointer to a name serves as a key. */
static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Gives the set's copy of the key. */
static void *set_add(void **set, const void *key, size_t size,
                     int (*compare)(const void *, const void *), bool *is_new)
{
    void **slot = tsearch(key, set, compare);
    if (slot == NULL)
        out_of_memory();
    *is_new = *slot == key;
    if (*is_new)
        *slot = memcpy(mem_alloc(size), key, size);
    return *slot;
}

static struct place *place_child(struct place *parent, const char *name)
{
    struct place *const *found = tfind(&name, &parent->children, by_name);
    bool is_new;
    return found ? *found
                 : set_add(&parent->children, &(struct place){.name = str_copy(name)},
                           sizeof(struct place), by_name, &is_new);
}

static void place_note(struct place *place, uint32_t mode, const struct object_id *id)
{
    const struct sighting sighting = {mode, *id};
    if (place->latest != NULL && by_sighting(place->latest, &sighting) == 0)
        return;
    bool is_new;
    place->latest = set_add(&place->sightings, &sighting, sizeof(sighting), by_sighting, &is_new);
    place->was_file |= S_ISREG(mode) || S_ISLNK(mode);
    if (is_new && S_ISDIR(mode))
        vec_push(&place->trees, *id);
}

static void place_free(void *item);

static void place_clear(struct place *place)
{
    tdestroy(place->children, place_free);
    tdestroy(place->sightings, free);
    free(place->trees.items);
    free(place->name);
}

static void place_free(void *item)
{
    place_clear(item);
    free(item);
}

static void enqueue(struct walk *walk, const struct object_id *id)
{
    bool is_new;
    set_add(&walk->queued, id, sizeof(*id), by_id, &is_new);
    if (is_new)
        vec_push(&walk->queue, *id);
}

struct walk *walk_new(const char *git, const char *common_dir, const char *tips)
{
    struct walk *walk = mem_alloc(sizeof(*walk));
    walk->common_dir = str_copy(common_dir);
    walk->tips = str_copy(tips);
    walk->store = (struct store){.git = git, .common_dir = walk->common_dir};
    walk->patience_ms = PATIENCE_MS;
    for (struct cursor lines = cursor_over(tips, strlen(tips)); lines.left > 0;) {
        struct object_id id;
        if (object_id_read(&lines, &id))
            enqueue(walk, &id);
        cursor_take(&lines, 1);
    }
    return walk;
}

bool walk_is_of(const struct walk *walk, const char *common_dir, const char *tips)
{
    return str_equal(walk->common_dir, common_dir) && str_equal(walk->tips, tips);
}

void walk_pause(struct walk *walk)
{
    store_close(&walk->store);
}

void walk_free(struct walk *walk)
{
    if (walk == NULL)
        return;
    store_close(&walk->store);
    place_clear(&walk->root);
    tdestroy(walk->queued, free);
    free(walk->queue.items);
    text_free(&walk->object.content);
    free(walk->common_dir);
    free(walk->tips);
    free(walk);
}

static int read_object(struct walk *walk, const struct object_id *id, uint64_t deadline,
                       struct error *error)
{
    if (now_ms() >= deadline)
        return fail(error, "cannot read the history of %s: it takes too long", walk->common_dir);
    return store_read_object(&walk->store, id, walk->patience_ms, &walk->object, error);
}

static int visit_commit(struct walk *walk, uint64_t deadline, struct error *error)
{
    const int found = read_object(walk, &walk->queue.items[walk->visited], deadline, error);
    if (found < 0)
        return -1;
    walk->visited++;
    const bool is_commit = str_equal(walk->object.type, "commit");
    if (found == 0 || (!is_commit && !str_equal(walk->object.type, "tag")))
        return 0;

    struct object_id tree;
    object_ids links = {0};
    object_parse_links(walk->object.content.data, walk->object.content.length, &tree, &links);
    vec_each (link, &links)
        enqueue(walk, link);
    free(links.items);
    if (is_commit && tree.size != 0) {
        place_note(&walk->root, S_IFDIR, &tree);
        walk->hash_size = walk->hash_size ? walk->hash_size : tree.size;
    }
    return 0;
}

/* Every entry is noted, not only the one asked for, which makes the next question quick. */
static int list_trees(struct walk *walk, struct place *place, uint64_t deadline,
                      struct error *error)
{
    for (; place->listed < place->trees.count; place->listed++) {
        const struct object_id *id = &place->trees.items[place->listed];
        const int found = read_object(walk, id, deadline, error);
        if (found < 0)
            return -1;
        if (found == 0 || !str_equal(walk->object.type, "tree"))
            continue;
        struct cursor tree = cursor_over(walk->object.content.data, walk->object.content.length);
        for (struct tree_entry entry; tree_next_entry(&tree, id->size, &entry);)
            place_note(place_child(place, entry.name), entry.mode, &entry.id);
    }
    return 0;
}

struct question {
    struct strlist names;
    uint32_t mode;
    const struct text *content;
    object_ids blobs;
};

static bool was_seen(const struct walk *walk, const struct place *place, struct question *question)
{
    if (question->mode == 0 || !place->was_file)
        return place->was_file;
    if (question->blobs.count == 0)
        history_blobs(walk->hash_size, question->mode, question->content, &question->blobs);
    vec_each (blob, &question->blobs) {
        const struct sighting sighting = {tree_mode(question->mode), *blob};
        if (tfind(&sighting, &place->sightings, by_sighting) != NULL)
            return true;
    }
    return false;
}

static int search(struct walk *walk, struct question *question, uint64_t deadline,
                  struct error *error)
{
    for (;;) {
        /* What is known already answers even when there is no time left to read more. */
        int result = 0;
        struct place *place = &walk->root;
        vec_each (name, &question->names) {
            if (result == 0)
                result = list_trees(walk, place, deadline, error);
            place = place_child(place, *name);
        }
        if (was_seen(walk, place, question))
            return 1;
        if (result < 0 || walk->visited == walk->queue.count)
            return result;
        if (visit_commit(walk, deadline, error) < 0)
            return -1;
    }
}

int walk_holds(struct walk *walk, const char *name, uint32_t mode, const struct text *content,
               struct error *error)
{
    if (mode != 0 && !S_ISREG(mode) && !S_ISLNK(mode))
        return 0;
    struct question question = {.mode = mode, .content = content};
    strlist_add_split(&question.names, name, '/');
    const uint64_t deadline = now_ms() + walk->patience_ms;
    const int result = search(walk, &question, deadline, error);
    if (now_ms() >= deadline)
        walk->patience_ms = SHORT_PATIENCE_MS;
    strlist_free(&question.names);
    free(question.blobs.items);
    return result;
}
