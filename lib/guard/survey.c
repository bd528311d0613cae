#include "guard/survey.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/dirs.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "guard/git_guard.h"
#include "guard/tracked.h"

enum {
    /* A smaller tree is read about as quickly as its cache file. */
    ENTRIES_WORTH_SAVING = 200,
    /* Opening a directory takes as long as reading this many of its entries. */
    ENTRIES_PER_OPEN = 10,
    LARGEST_CACHE = 256 << 20,
};

static const char *const dependency_folders[] = {
    "node_modules", "bower_components",
    ".pnpm-store",  "site-packages",
    "__pycache__",  ".venv",
    "venv",         ".tox",
    ".nox",         "vendor",
    "target",       ".gradle",
    ".terraform",   ".cache",
};

/*
 * A listing is a stamp, then the names that matter, each after a byte of the bits below and before
 * a NUL.
 */
struct stamp {
    uint64_t inode;
    uint64_t device;
    int64_t seconds;
    int64_t nanoseconds;
    uint64_t length;
};

enum {
    NAME_DIRECTORY = 1,
    NAME_MATCHES = 2,
    /* ".git" or "HEAD". */
    NAME_OF_GIT = 4,
};

struct known {
    struct stamp stamp;
    const char *names;
};

struct walk {
    struct survey_tree *tree;
    const struct strlist *names;
    time_t recent;
    struct timespec now;
    int root;
    uid_t user;
    /* From the last survey: in its order while this one keeps to that, and then by inode. */
    VEC(struct known) known;
    size_t next_known;
    bool is_by_inode;
    struct text listings;
    size_t entries_read;
    /* The indexes are read only once a directory would be left out for being untracked. */
    struct strlist work_trees;
    size_t work_trees_read;
    struct strlist tracked;
    size_t counted;
    size_t untracked;
};

static void clear_results(struct survey_tree *tree)
{
    strlist_free(&tree->matches);
    strlist_free(&tree->directories);
    strlist_free(&tree->closed);
    tree->matches = tree->directories = tree->closed = (struct strlist){0};
}

void survey_free(struct survey_tree *tree)
{
    free(tree->root);
    clear_results(tree);
    text_free(&tree->listings);
}

bool survey_is_dependency(const char *path, size_t length)
{
    for (size_t at = 0, size; at < length; at += size + 1) {
        size = strcspn(path + at, "/");
        for (size_t i = 0; i < COUNT_OF(dependency_folders); i++) {
            const char *folder = dependency_folders[i];
            if (*folder == path[at] && strncmp(folder, path + at, size) == 0 && !folder[size])
                return true;
        }
    }
    return false;
}

static int by_inode(const void *a, const void *b)
{
    const struct stamp *one = a, *other = b;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return (one->device > other->device) - (one->device < other->device);
}

static void index_listings(struct walk *walk, const struct text *listings)
{
    struct cursor cursor = cursor_over(listings->data, listings->length);
    for (const uint8_t *bytes; (bytes = cursor_take(&cursor, sizeof(struct stamp))) != NULL;) {
        struct known known;
        memcpy(&known.stamp, bytes, sizeof(known.stamp));
        known.names = (const char *)cursor_take(&cursor, known.stamp.length);
        if (known.names == NULL || (known.stamp.length && known.names[known.stamp.length - 1]))
            break;
        vec_push(&walk->known, known);
    }
}

static const struct known *recall(struct walk *walk, const struct known *now)
{
    if (walk->known.count == 0)
        return NULL;
    if (!walk->is_by_inode) {
        if (walk->next_known < walk->known.count &&
            by_inode(now, &walk->known.items[walk->next_known]) == 0)
            return &walk->known.items[walk->next_known++];
        qsort(walk->known.items, walk->known.count, sizeof(*now), by_inode);
        walk->is_by_inode = true;
    }
    return bsearch(now, walk->known.items, walk->known.count, sizeof(*now), by_inode);
}

static char describe(const struct walk *walk, int directory, const struct dirent64 *entry)
{
    const char *name = entry->d_name;
    struct stat status;
    const bool is_directory =
        entry->d_type == DT_DIR ||
        (entry->d_type == DT_UNKNOWN &&
         fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode));
    int bits = is_directory ? NAME_DIRECTORY : 0;
    if (str_equal(name, ".git") || str_equal(name, "HEAD"))
        bits |= NAME_OF_GIT | NAME_MATCHES;
    vec_each (glob, walk->names) {
        if ((**glob == *name || strchr("*?[\\", **glob)) && fnmatch(*glob, name, 0) == 0)
            bits |= NAME_MATCHES;
    }
    return (char)bits;
}

static int read_names(struct walk *walk, const char *relative, struct text *names)
{
    AUTO_CLOSE int fd =
        openat(walk->root, relative, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    _Alignas(struct dirent64) char block[16384];
    ssize_t length = -1;
    walk->entries_read += ENTRIES_PER_OPEN;
    while (fd >= 0 && (length = getdents64(fd, block, sizeof(block))) > 0) {
        for (ssize_t at = 0; at < length; walk->entries_read++) {
            const struct dirent64 *entry = (const void *)(block + at);
            at += entry->d_reclen;
            const bool is_own = str_equal(entry->d_name, ".") || str_equal(entry->d_name, "..");
            const char bits = is_own ? '\0' : describe(walk, fd, entry);
            if (bits == 0)
                continue;
            text_add_n(names, &bits, 1);
            text_add_n(names, entry->d_name, strlen(entry->d_name) + 1);
        }
    }
    return length < 0 ? -1 : 0;
}

/* A second change within one tick of the file system's clock would leave the same time. */
static bool is_settled(const struct walk *walk, struct timespec changed)
{
    const int64_t age = (walk->now.tv_sec - changed.tv_sec) * 1000 +
                        (walk->now.tv_nsec - changed.tv_nsec) / 1000000;
    return age > (changed.tv_nsec == 0 ? 3000 : 50);
}

/* Gives the directory's names, which last until `fresh` changes. */
static struct known list(struct walk *walk, const char *path, const char *relative,
                         const struct stat *status, struct text *fresh)
{
    struct known now = {
        {status->st_ino, status->st_dev, status->st_ctim.tv_sec, status->st_ctim.tv_nsec}};
    const struct known *old = recall(walk, &now);
    if (old && old->stamp.seconds == now.stamp.seconds &&
        old->stamp.nanoseconds == now.stamp.nanoseconds) {
        now = *old;
    } else if (read_names(walk, relative, fresh) < 0) {
        if (!listing_out_of_reach(path) && status->st_uid == walk->user)
            strlist_add(&walk->tree->closed, path);
        return now;
    } else {
        now.stamp.length = fresh->length;
        now.names = text_string(fresh);
    }
    if (is_settled(walk, status->st_ctim)) {
        text_add_n(&walk->listings, &now.stamp, sizeof(now.stamp));
        text_add_n(&walk->listings, now.names, now.stamp.length);
    }
    return now;
}

static bool is_tracked(struct walk *walk, const char *path)
{
    if (walk->work_trees_read < walk->work_trees.count) {
        while (walk->work_trees_read < walk->work_trees.count)
            tracked_directories(walk->work_trees.items[walk->work_trees_read++], &walk->tracked);
        strlist_sort(&walk->tracked);
    }
    return strlist_search(&walk->tracked, path);
}

static bool has_room(struct walk *walk)
{
    const struct strlist *entered = &walk->tree->directories;
    if (entered->count < SURVEY_MOST_UNTRACKED)
        return true;
    while (walk->counted < entered->count && walk->untracked < SURVEY_MOST_UNTRACKED)
        walk->untracked += !is_tracked(walk, entered->items[walk->counted++]);
    return walk->untracked < SURVEY_MOST_UNTRACKED;
}

static bool holds_repository(struct walk *walk, const char *path, const struct known *listing)
{
    bool holds = false;
    for (size_t at = 0; at < listing->stamp.length; at += strlen(listing->names + at) + 1) {
        const char *name = listing->names + at;
        if ((*name & NAME_OF_GIT) && str_equal(name + 1, ".git"))
            strlist_add(&walk->work_trees, path);
        else if (*name & NAME_OF_GIT)
            holds = git_is_directory(path, NULL);
    }
    return holds;
}

static void visit(struct walk *walk, const char *path, bool was_left_out, struct strlist *left_out)
{
    struct survey_tree *tree = walk->tree;
    const char *below = path_below(path, tree->root);
    const char *relative = *below ? below : ".";
    struct stat status;
    if (fstatat(walk->root, relative, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        /* After a passing failure, such as EIO, the command may well get in. */
        if (errno != EACCES && errno != ENAMETOOLONG && !listing_out_of_reach(path))
            strlist_add(&tree->closed, path);
        return;
    }
    if (!S_ISDIR(status.st_mode) || (was_left_out && status.st_ctim.tv_sec < walk->recent))
        return;
    /* Its names can be listed, but nothing in it can be examined. */
    if (status.st_uid == walk->user && !(status.st_mode & S_IXUSR) && access(path, X_OK) < 0) {
        strlist_add(&tree->closed, path);
        return;
    }
    AUTO_TEXT struct text fresh = {0};
    const struct known listing = list(walk, path, relative, &status, &fresh);
    const bool is_git_directory = holds_repository(walk, path, &listing) && *below != '\0';
    const bool in_dependency = survey_is_dependency(below, strlen(below));
    for (size_t at = 0; at < listing.stamp.length; at += strlen(listing.names + at) + 1) {
        const char bits = listing.names[at];
        const char *name = listing.names + at + 1;
        AUTO_FREE char *child = path_join(path, name);
        if (bits & NAME_MATCHES)
            strlist_add(&tree->matches, child);
        if (!(bits & NAME_DIRECTORY) || (bits & NAME_OF_GIT) ||
            (path[1] == '\0' && str_list_has("proc,sys,dev", ',', name)) ||
            (is_git_directory && !is_tracked(walk, child)))
            continue;
        const bool is_dependency = in_dependency || survey_is_dependency(name, strlen(name));
        /* A dependency folder itself is listed, as it may be a repository or hold a .env. */
        const bool is_wanted = (!in_dependency && has_room(walk)) || is_tracked(walk, child);
        if (is_wanted || (walk->recent != 0 && !is_dependency)) {
            strlist_adopt(is_wanted ? &tree->directories : left_out, child);
            child = NULL;
        }
    }
}

static char *cache_file(const struct walk *walk)
{
    struct error ignored;
    AUTO_FREE char *cache = dirs_cache("surveys", &ignored);
    AUTO_TEXT struct text key = {0};
    text_add(&key, walk->tree->root);
    vec_each (name, walk->names)
        text_addf(&key, "\n%s", *name);
    return cache ? str_format("%s/%016" PRIx64, cache, hash_bytes(key.data, key.length)) : NULL;
}

void survey_run(struct survey_tree *tree, const struct strlist *names, time_t recent)
{
    struct error ignored;
    AUTO_CLOSE int root = open(tree->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct walk walk = {
        .tree = tree, .names = names, .recent = recent, .root = root, .user = geteuid()};
    AUTO_FREE char *file = tree->directories.count == 0 ? cache_file(&walk) : NULL;
    if (file != NULL && file_read(AT_FDCWD, file, LARGEST_CACHE, &tree->listings, &ignored) < 0)
        text_truncate(&tree->listings, 0);
    clear_results(tree);
    index_listings(&walk, &tree->listings);
    clock_gettime(CLOCK_REALTIME, &walk.now);

    AUTO_STRLIST struct strlist left_out = {0};
    strlist_add(&tree->directories, tree->root);
    for (size_t next = 0, late = 0; next < tree->directories.count || late < left_out.count;) {
        const bool is_late = next == tree->directories.count;
        visit(&walk, is_late ? left_out.items[late++] : tree->directories.items[next++], is_late,
              &left_out);
    }

    if (file != NULL && walk.entries_read >= ENTRIES_WORTH_SAVING && walk.listings.length > 0)
        (void)!file_replace(AT_FDCWD, file, walk.listings.data, walk.listings.length, &ignored);
    text_free(&tree->listings);
    tree->listings = walk.listings;
    free(walk.known.items);
    strlist_free(&walk.work_trees);
    strlist_free(&walk.tracked);
}
