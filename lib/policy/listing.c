#include "policy/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"

enum {
    /* Globs share the directories near their start, which are read first. */
    MOST_SEARCHED = 32,
    /* The size of a directory with a few thousand entries. */
    LARGE_DIRECTORY = 64 * 1024,
    /* A change within one tick of a file system's clock leaves the same time. */
    SETTLED_SECONDS = 2,
};

void listings_free(struct listings *listings)
{
    vec_each (listing, &listings->read) {
        free((*listing)->path);
        strlist_free(&(*listing)->names);
        strlist_free(&(*listing)->directories);
        free(*listing);
    }
    free(listings->read.items);
    *listings = (struct listings){0};
}

bool listing_out_of_reach(const char *path)
{
    if (errno != EACCES)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    AUTO_FREE char *ancestor = str_copy(path);
    struct stat status;
    int found;
    while ((found = stat(ancestor, &status)) < 0 && path_up(ancestor))
        continue;
    bool out = found == 0 && status.st_uid != geteuid() && access(ancestor, X_OK) < 0;
    errno = EACCES;
    return out;
}

static void add(struct listing *listing, const char *name, bool is_directory)
{
    if (is_directory)
        strlist_add(&listing->directories, name);
    if (is_directory || *name == '.' || !listing->brief)
        strlist_add(&listing->names, name);
}

static int read_directory(struct listing *listing, struct error *error)
{
    DIR *directory = opendir(listing->path);
    if (directory == NULL)
        return listing_out_of_reach(listing->path)
                   ? 0
                   : fail_errno(error, "cannot list %s", listing->path);
    const struct dirent *entry;
    while (errno = 0, (entry = readdir(directory)) != NULL) {
        if (!str_equal(entry->d_name, ".") && !str_equal(entry->d_name, ".."))
            add(listing, entry->d_name, entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
    }
    int result = errno == 0 ? 0 : fail_errno(error, "cannot list %s", listing->path);
    closedir(directory);
    return result;
}

/*
 * The file holds the directory's identity and change time, then each name with "d" or "f" in
 * front, then "."; each ends in a slash.
 */
static bool recall(struct listing *listing, const char *file, const char *stamp)
{
    AUTO_TEXT struct text saved = {0};
    struct error ignored;
    if (file_read(AT_FDCWD, file, SIZE_MAX, &saved, &ignored) < 0 ||
        !str_after(saved.data, stamp) || !str_equal(saved.data + saved.length - 3, "/./"))
        return false;
    AUTO_STRLIST struct strlist items = {0};
    strlist_add_split(&items, saved.data + strlen(stamp), '/');
    for (size_t i = 0; i + 1 < items.count; i++)
        add(listing, items.items[i] + 1, *items.items[i] == 'd');
    return true;
}

static void remember(const struct listing *listing, const char *file, const char *stamp)
{
    AUTO_TEXT struct text saved = {0};
    text_add(&saved, stamp);
    char *const *directory = listing->directories.items;
    vec_each (name, &listing->names) {
        bool is_directory = directory != NULL && *directory != NULL && str_equal(*name, *directory);
        if (is_directory)
            directory++;
        text_addf(&saved, "%c%s/", is_directory ? 'd' : 'f', *name);
    }
    text_add(&saved, "./");
    /* A failure costs the next run time, and nothing else. */
    struct error ignored;
    (void)!file_replace(AT_FDCWD, file, saved.data, saved.length, &ignored);
}

static int read_large_directory(struct listing *listing, const struct stat *status,
                                struct error *error)
{
    listing->brief = true;
    const bool settled = status->st_ctim.tv_sec + SETTLED_SECONDS < time(NULL);
    AUTO_FREE char *cache = dirs_cache("listings", error);
    if (cache == NULL)
        return read_directory(listing, error);
    AUTO_FREE char *file =
        str_format("%s/%016" PRIx64, cache, hash_bytes(listing->path, strlen(listing->path)));
    AUTO_FREE char *stamp =
        str_format("%ju %ju %jd.%ld/", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
                   (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
    if (recall(listing, file, stamp))
        return 0;
    if (read_directory(listing, error) < 0)
        return -1;
    if (settled)
        remember(listing, file, stamp);
    return 0;
}

const struct listing *listings_get(struct listings *listings, const char *path, bool brief,
                                   struct error *error)
{
    for (size_t i = 0; i < listings->read.count && i < MOST_SEARCHED; i++) {
        const struct listing *known = listings->read.items[i];
        if (str_equal(known->path, path) && (brief || !known->brief))
            return known;
    }
    struct listing *listing = mem_alloc(sizeof(*listing));
    listing->path = str_copy(path);
    vec_push(&listings->read, listing);
    struct stat status;
    bool large = brief && listings->on_disk && stat(path, &status) == 0 &&
                 S_ISDIR(status.st_mode) && status.st_size >= LARGE_DIRECTORY;
    int result =
        large ? read_large_directory(listing, &status, error) : read_directory(listing, error);
    return result < 0 ? NULL : listing;
}
