/* needs_tidy: from every path that was used to a short list of grants. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "trace/known_paths.h"
#include "trace/needs.h"

enum {
    /* A directory that was not listed stands for its files only if it has this many. */
    FEWEST_FOR_DIRECTORY = 4,
    /* Past this many grants, crowded directories stand for what was used in them. */
    MOST_GRANTS = 200,
    CROWD = 8,
    READING = ACCESS_READ | ACCESS_EXECUTE,
};

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path != '\0'; path++)
        depth += *path == '/';
    return depth;
}

static bool is_live(const struct need *need)
{
    return !need->covered && need->access != 0;
}

/* The need for a directory above another, named through the same links if it can be. */
static struct need *need_above(struct needs *needs, const struct need *below, const char *path)
{
    AUTO_FREE char *name = str_copy(below->name);
    while (below->links.count > 0 && path_up(name)) {
        AUTO_FREE char *real = realpath(name, NULL);
        if (real == NULL || !str_equal(real, path) || !path_below(name, below->links.items[0]))
            continue;
        struct need *need = need_for(needs, name, path, true);
        if (need->links.count == 0)
            strlist_add(&need->links, below->links.items[0]);
        return need;
    }
    return need_for(needs, path, path, true);
}

/* By real path: what the needs ask for there, all names together. */
struct spot {
    char *path;
    unsigned access;
    bool listed;
    /* Of the needs below it: how many only read or execute, what they ask for, and any one. */
    size_t below;
    unsigned access_below;
    const struct need *example;
};

static struct spot *spot_for(struct table *spots, const char *path)
{
    struct spot *spot = table_find(spots, path);
    return spot ? spot : table_add(spots, path, sizeof(*spot));
}

static void map_spots(const struct needs *needs, struct table *spots)
{
    vec_each (record, &needs->table.records) {
        struct need *need = *record;
        struct spot *spot = spot_for(spots, need->path);
        spot->listed |= need->listed;
        if (!is_live(need))
            continue;
        spot->access |= need->access;
        AUTO_FREE char *above = str_copy(need->path);
        while (path_up(above)) {
            spot = spot_for(spots, above);
            spot->example = need;
            spot->below += (need->access & ~(unsigned)READING) == 0;
            spot->access_below |= need->access & READING;
        }
    }
}

static unsigned access_above(const struct table *spots, const char *path)
{
    AUTO_FREE char *above = str_copy(path);
    unsigned access = 0;
    while (path_up(above)) {
        const struct spot *spot = table_find(spots, above);
        access |= spot ? spot->access : 0;
    }
    return access;
}

/* What every entry of a directory was needed for, if there are enough of them to say. */
static unsigned access_of_all(const struct table *spots, const struct spot *directory)
{
    AUTO_STRLIST struct strlist names = {0};
    struct error unreadable;
    if (!need_may_widen_to(directory->path) ||
        directory_list(AT_FDCWD, directory->path, &names, &unreadable) < 0 ||
        (names.count < FEWEST_FOR_DIRECTORY && !directory->listed))
        return 0;
    unsigned access = READING;
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(directory->path, *name);
        const struct spot *entry = table_find(spots, path);
        struct stat status;
        /* A link grants nothing of what it leads to. */
        if (lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
            access &= entry ? entry->access : 0;
    }
    return access;
}

static int deepest_first(const void *a, const void *b)
{
    return path_compare((*(struct spot *const *)b)->path, (*(struct spot *const *)a)->path);
}

/*
 * A directory stands for its entries where all were used. One that was listed and leads to no grant
 * would be absent, so it is granted too.
 */
static void gather(struct needs *needs)
{
    struct table spots = {0};
    map_spots(needs, &spots);
    vec_each (record, &needs->table.records) {
        struct need *need = *record;
        struct spot *spot = spot_for(&spots, need->path);
        if ((need->listed || need->entered) && need->is_directory && spot->example == NULL &&
            known_path_caution(need->path) == NULL && !sandbox_shows(needs->baseline, need->path))
            need->access |= ACCESS_READ;
    }
    table_free(&spots, NULL);

    map_spots(needs, &spots);
    if (spots.records.count > 0)
        qsort(spots.records.items, spots.records.count, sizeof(void *), deepest_first);
    vec_each (record, &spots.records) {
        struct spot *spot = *record;
        const unsigned had = grants_access(&needs->given->plan->grants, spot->path);
        const unsigned access = spot->example ? access_of_all(&spots, spot) & had : 0;
        if (access != 0)
            need_above(needs, spot->example, spot->path)->access |= access;
        spot->access |= access;
    }
    table_free(&spots, NULL);
}

/* No key grants a link alone, so what was used behind one is named by way of it. */
static void keep_link(struct needs *needs, const char *link)
{
    AUTO_PLACE struct place target = {0};
    place_find(&target, -1, link, true);
    if (!place_exists(&target))
        return;
    const size_t count = needs->table.records.count;
    bool used = false;
    for (size_t i = 0; i < count; i++) {
        const struct need *behind = needs->table.records.items[i];
        const char *rest = is_live(behind) ? path_below(behind->path, target.path) : NULL;
        if (rest == NULL || behind->links.count > 0)
            continue;
        AUTO_FREE char *name = path_join(link, rest);
        struct need *need = need_for(needs, name, behind->path, behind->is_directory);
        need->access |= behind->access;
        if (!strlist_has(&need->links, link))
            strlist_add(&need->links, link);
        used = true;
    }
    if (used)
        return;
    struct need *need = need_for(needs, link, target.path, S_ISDIR(target.status.st_mode));
    need->access |= grants_access(&needs->baseline->plan->grants, target.path) & ACCESS_READ;
    strlist_add(&need->links, link);
}

/* Of two names for a file, the one through a link does for both, and outlives an upgrade. */
static void prefer_links(const struct needs *needs)
{
    vec_each (record, &needs->table.records) {
        struct need *need = *record;
        struct need *real = table_find(&needs->table, need->path);
        if (real == NULL || real == need || need->covered || real->guard != GUARD_NONE)
            continue;
        need->access |= real->access;
        real->covered = true;
    }
}

static bool has_its_links(const struct needs *needs, const struct table *spots,
                          const struct need *need)
{
    vec_each (link, &need->links) {
        bool shown = access_above(spots, *link) != 0;
        for (size_t i = needs->table.records.count; i-- > 0 && !shown;) {
            const struct need *other = needs->table.records.items[i];
            shown = other != need && is_live(other) && strlist_has(&other->links, *link);
        }
        if (!shown)
            return false;
    }
    return true;
}

/* Returns how many grants are left. */
static size_t mark_covered(struct needs *needs)
{
    struct table spots = {0};
    map_spots(needs, &spots);
    size_t left = 0;
    vec_each (record, &needs->table.records) {
        struct need *need = *record;
        const struct spot *spot = table_find(&spots, need->path);
        const unsigned above = access_above(&spots, need->path);
        /* A directory that was only found is there if it leads to a grant. */
        const bool given = need->access != 0 ? (need->access & ~above) == 0
                                             : (above | spot->access) != 0 ||
                                                   (spot->example != NULL && !need->listed);
        need->covered |= given && need->guard == GUARD_NONE && has_its_links(needs, &spots, need);
        left += is_live(need);
    }
    table_free(&spots, NULL);
    return left;
}

static void widen(struct needs *needs, size_t depth)
{
    struct table spots = {0};
    map_spots(needs, &spots);
    vec_each (record, &spots.records) {
        const struct spot *spot = *record;
        const unsigned had = grants_access(&needs->given->plan->grants, spot->path);
        if (spot->below < CROWD || depth_of(spot->path) != depth || !(had & ACCESS_READ) ||
            !need_may_widen_to(spot->path))
            continue;
        struct need *need = need_above(needs, spot->example, spot->path);
        need->access |= spot->access_below & had;
        need->covered = false;
        need->widened = true;
    }
    table_free(&spots, NULL);
}

void needs_tidy(struct needs *needs)
{
    size_t depth = 0;
    vec_each (record, &needs->table.records) {
        struct need *need = *record;
        /* What the command has removed, it needed a writable directory for. */
        need->covered = access(need->name, F_OK) < 0;
        if (depth_of(need->path) > depth)
            depth = depth_of(need->path);
    }
    vec_each (link, &needs->links.records)
        keep_link(needs, *(char **)*link);
    gather(needs);
    prefer_links(needs);
    for (; mark_covered(needs) > MOST_GRANTS && depth > 0; depth--)
        widen(needs, depth);
}
