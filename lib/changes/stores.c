#include "changes/stores.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"

char *place_path(size_t place)
{
    AUTO_STRLIST struct strlist paths = {0};
    dirs_of_area(AREA_CHANGES, &paths);
    /* Without a home, the first is missing. */
    const size_t missing = PLACE_COUNT - paths.count;
    return place < missing ? NULL : str_copy(paths.items[place - missing]);
}

bool place_is_private(const char *path)
{
    struct stat status;
    return path != NULL && lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & 022) == 0;
}

void stores_list(const char *prefix, struct strlist *paths)
{
    struct error ignored;
    for (size_t i = 0; i < PLACE_COUNT; i++) {
        AUTO_FREE char *place = place_path(i);
        AUTO_STRLIST struct strlist names = {0};
        if (!place_is_private(place) || directory_list(AT_FDCWD, place, &names, &ignored) < 0)
            continue;
        strlist_sort(&names);
        vec_each (name, &names) {
            if (str_after(*name, prefix))
                strlist_adopt(paths, path_join(place, *name));
        }
    }
}

static bool has(const char *record, const char *name)
{
    AUTO_FREE char *path = path_join(record, name);
    return access(path, F_OK) == 0;
}

void stores_list_unannounced(struct strlist *paths)
{
    AUTO_STRLIST struct strlist kept = {0};
    stores_list(KEPT_PREFIX, &kept);
    vec_each (path, &kept) {
        if (has(*path, RECORD_ANNOUNCED) || has(*path, RECORD_JOURNAL))
            continue;
        AUTO_CLOSE int lock = run_directory_claim(*path);
        if (lock >= 0)
            strlist_add(paths, *path);
    }
}

void stores_writable(bool to_make, struct strlist *paths)
{
    for (size_t i = 0; i < PLACE_COUNT; i++) {
        struct error ignored;
        AUTO_FREE char *place = place_path(i);
        if (place != NULL && to_make && i == 0)
            (void)!directory_make(AT_FDCWD, place, 0700, &ignored);
        if (place_is_private(place)) {
            strlist_add(paths, place);
        } else if (to_make && i > 0) {
            path_up(place);
            strlist_add(paths, place);
        }
    }
}
