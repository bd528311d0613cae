#include "trace/needs.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "trace/known_paths.h"

struct made {
    char *path;
    /* The need of the directory that it was made in; NULL if that is a private /tmp. */
    struct need *directory;
};

struct need *need_for(struct needs *needs, const char *name, const char *path, bool is_directory)
{
    struct need *need = table_find(&needs->table, name);
    if (need == NULL) {
        need = table_add(&needs->table, name, sizeof(*need));
        need->path = str_copy(path);
        need->is_directory = is_directory;
    }
    return need;
}

static const struct made *made_above(const struct needs *needs, const char *path)
{
    AUTO_FREE char *ancestor = str_copy(path);
    const struct made *made = NULL;
    while (needs->made.records.count > 0 && (made = table_find(&needs->made, ancestor)) == NULL &&
           path_up(ancestor))
        continue;
    return made;
}

static unsigned access_of(const struct use *use)
{
    if (use->action == ACTION_CONNECT)
        return ACCESS_CONNECT;
    if (use->action == ACTION_EXECUTE || use->action == ACTION_LOAD)
        return ACCESS_READ | ACCESS_EXECUTE;
    if (action_writes(use->action) && !use->asking)
        return ACCESS_READ | ACCESS_WRITE;
    if (S_ISDIR(use->place.status.st_mode) || S_ISSOCK(use->place.status.st_mode))
        return 0;
    /* Its size or time may matter, as to make. A secret's does not justify reading it. */
    return use->action == ACTION_READ || known_path_caution(use->place.path) == NULL ? ACCESS_READ
                                                                                     : 0;
}

/* The place as the baseline would find it: with none of the links that only the given view has. */
static void forget_view(const struct needs *needs, struct place *place)
{
    place->inside = place->directory_inside = false;
    vec_each (detour, &place->detours)
        detour->inside &= !sandbox_shows(needs->given, detour->path);
}

static struct need *add_need(struct needs *needs, const struct use *use)
{
    const struct place *place = &use->place;
    const bool on_directory = action_is_on_directory(use->action);
    AUTO_FREE char *name = sandbox_name(needs->baseline, place, use->action);
    struct need *need = need_for(needs, name, on_directory ? place->directory : place->path,
                                 on_directory || S_ISDIR(place->status.st_mode));
    need->access |= access_of(use);
    need->listed |= use->action == ACTION_READ;
    need->entered |= use->entering;
    vec_each (detour, &place->detours) {
        if (!detour->inside && !sandbox_shows(needs->baseline, detour->path) &&
            !strlist_has(&need->links, detour->path))
            strlist_add(&need->links, detour->path);
    }
    return need;
}

static void note_use(struct needs *needs, struct use *use)
{
    struct place *place = &use->place;
    /* So the command cannot talk its way to more than it had. */
    const struct ruling given = sandbox_decide(needs->given, place, use->action);
    if (!ruling_allows(&given) || str_list_has("own,bare", ',', given.reason) ||
        known_path_is_probe(place->path, action_writes(use->action)) ||
        (!place_exists(place) && use->action != ACTION_CREATE))
        return;
    const struct made *made = made_above(needs, place->path);
    if (made != NULL) {
        if (made->directory != NULL)
            made->directory->access |= access_of(use) & ~(unsigned)ACCESS_CONNECT;
        return;
    }
    forget_view(needs, place);
    if (S_ISLNK(place->status.st_mode) && use->action == ACTION_LOOK) {
        if (!sandbox_shows(needs->baseline, place->path) && !table_find(&needs->links, place->path))
            table_add(&needs->links, place->path, sizeof(char *));
        return;
    }
    const struct ruling baseline =
        sandbox_decide(needs->baseline, place, use->asking ? ACTION_LOOK : use->action);
    const bool bare = str_equal(baseline.reason, "bare");
    const bool own = str_equal(baseline.reason, "own");
    if ((ruling_allows(&baseline) && !own && !(bare && use->action == ACTION_READ)) ||
        str_equal(baseline.reason, "pinned"))
        return;
    const bool hidden = str_equal(baseline.reason, "hidden");
    if (hidden || str_equal(baseline.reason, "protected")) {
        if (use->action != ACTION_LOOK && !use->asking)
            need_for(needs, place->path, place->path, false)->guard =
                hidden ? GUARD_HIDE : GUARD_PROTECT;
        return;
    }
    struct need *need = own ? NULL : add_need(needs, use);
    if (use->action == ACTION_CREATE && !place_exists(place))
        ((struct made *)table_add(&needs->made, place->path, sizeof(*made)))->directory = need;
}

bool need_may_widen_to(const char *directory)
{
    return strchr(directory + 1, '/') != NULL && known_path_caution(directory) == NULL;
}

/* Each grant is a mount, and rename(2) cannot cross from one to another. */
static void note_move(struct needs *needs, const struct use *from, const struct use *to)
{
    const struct need *source = table_find(&needs->table, from->place.directory);
    const struct need *target = table_find(&needs->table, to->place.directory);
    if (source == NULL || target == NULL || source == target || from->action != ACTION_REMOVE)
        return;
    AUTO_FREE char *both = str_copy(source->path);
    while (!path_below(target->path, both) && path_up(both))
        continue;
    if (grants_find(&needs->given->plan->grants, both, ACCESS_WRITE) && need_may_widen_to(both))
        need_for(needs, both, both, true)->access |= ACCESS_READ | ACCESS_WRITE;
}

void needs_note(struct needs *needs, const struct request *request)
{
    vec_each (use, &request->uses)
        note_use(needs, use);
    if (request->moves)
        note_move(needs, &request->uses.items[0], &request->uses.items[1]);
}

static void release(void *record)
{
    struct need *need = record;
    free(need->path);
    strlist_free(&need->links);
}

void needs_free(struct needs *needs)
{
    table_free(&needs->table, release);
    table_free(&needs->made, NULL);
    table_free(&needs->links, NULL);
}
