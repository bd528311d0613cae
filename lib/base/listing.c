#include "base/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

enum {
    /* Globs share the directories near their start, which are read first. */
    MOST_SEARCHED = 32,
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

const struct listing *listings_get(struct listings *listings, const char *path, struct error *error)
{
    for (size_t i = 0; i < listings->read.count && i < MOST_SEARCHED; i++) {
        if (str_equal(listings->read.items[i]->path, path))
            return listings->read.items[i];
    }
    struct listing *listing = mem_alloc(sizeof(*listing));
    listing->path = str_copy(path);
    vec_push(&listings->read, listing);
    return read_directory(listing, error) < 0 ? NULL : listing;
}

int listing_links(const char *path, struct strlist *links, struct strlist *directories,
                  struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot list %s", path);
    /* opendir would take 32 KiB of fresh heap, and a page fault for what comes after it. */
    _Alignas(struct dirent64) char block[8192];
    for (ssize_t length; (length = getdents64(fd, block, sizeof(block))) > 0;) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(block + at);
            at += entry->d_reclen;
            struct stat status = {.st_mode = DTTOIF((mode_t)entry->d_type)};
            if (entry->d_type == DT_UNKNOWN)
                fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
            if ((S_ISLNK(status.st_mode) || S_ISDIR(status.st_mode)) &&
                !str_equal(entry->d_name, ".") && !str_equal(entry->d_name, ".."))
                strlist_adopt(S_ISLNK(status.st_mode) ? links : directories,
                              path_join(path, entry->d_name));
        }
    }
    return 0;
}
