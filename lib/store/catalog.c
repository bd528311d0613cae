#include "store/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/walk.h"

/* A name's file holds the image's digits, the stamp and the name's text, with a space after two. */
enum {
    STAMP_DIGITS = 16,
    TEXT_OFFSET = IMAGE_DIGITS + 1 + STAMP_DIGITS + 1,
    SAVED_NAME_MOST = 200,
};

char *catalog_path(struct error *error)
{
    AUTO_FREE char *path = dirs_cache(CATALOG_STORE, error);
    char *real = path ? realpath(path, NULL) : NULL;
    if (path != NULL && real == NULL)
        error_set_errno(error, "cannot use %s", path);
    return real;
}

const char *catalog_form(enum image_form form)
{
    return form == IMAGE_EXT4 ? "root.ext4" : "root";
}

static bool has_archive_ending(const char *word)
{
    static const char *const patterns[] = {"*.tar",     "*.tgz",      "*.txz",     "*.tar.gz",
                                           "*.tar.zst", "*.tar.xz",   "*.tar.bz2", "*.tar.lz4",
                                           "*.tar.lz",  "*.tar.lzma", "*.oci"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], word, 0) == 0)
            return true;
    }
    return false;
}

/* A mistyped path must not be sent to a registry. */
static bool is_path(const char *word)
{
    if (str_after(word, REFERENCE_SCHEME))
        return false;
    return *word == '/' || *word == '.' || has_archive_ending(word) ||
           (strchr(word, '/') != NULL && access(word, F_OK) == 0);
}

static int stamp_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    (void)error;
    uint64_t *stamp = context;
    const struct stat *status = &entry->status;
    const uint64_t facts[] = {*stamp,
                              hash_bytes(entry->below, strlen(entry->below)),
                              status->st_ino,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_mtim.tv_sec,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec};
    *stamp = hash_bytes(facts, sizeof(facts));
    return 0;
}

static int name_path(const char *word, struct image_name *name, struct error *error)
{
    struct stat status;
    name->kind = ORIGIN_PATH;
    if (stat(word, &status) < 0)
        return fail_errno(error, "cannot read %s", word);
    name->is_stream = !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
    name->text = name->is_stream ? str_format("/(pipe %ju)", (uintmax_t)status.st_ino)
                                 : realpath(word, NULL);
    if (name->text == NULL)
        return fail_errno(error, "cannot read %s", word);
    const struct walker walker = {.visit = stamp_entry, .context = &name->stamp, .is_exact = true};
    return name->is_stream ? 0 : walk_tree(name->text, &walker, error);
}

int catalog_saved_name(const char *word, struct image_name *name, struct error *error)
{
    struct reference reference;
    if (strpbrk(word, "/@") != NULL || strlen(word) > SAVED_NAME_MOST || is_path(word) ||
        str_after(word, "sha256:") || reference_parse(word, &reference, error) < 0)
        return fail(error,
                    "an image cannot be saved as '%.300s'; choose a name such as build-env or "
                    "build-env:2, in lower case, with no / and no ending of an archive",
                    word);
    *name = (struct image_name){.kind = ORIGIN_SAVED, .text = reference_format(&reference)};
    return 0;
}

static char *file_of(const char *store, const struct image_name *name)
{
    if (name->kind == ORIGIN_SAVED)
        return str_format("%s/" CATALOG_SAVED "/%s", store, name->text);
    return str_format("%s/" CATALOG_NAMES "/%016" PRIx64, store,
                      hash_bytes(name->text, strlen(name->text)));
}

static bool read_name(const char *path, struct image_name *name)
{
    struct error ignored;
    AUTO_TEXT struct text record = {0};
    if (file_read(AT_FDCWD, path, TEXT_OFFSET + PATH_MAX, &record, &ignored) < 0 ||
        record.length <= TEXT_OFFSET || strspn(record.data, "0123456789abcdef") != IMAGE_DIGITS)
        return false;
    *name = (struct image_name){
        .kind = record.data[TEXT_OFFSET] == '/' ? ORIGIN_PATH : ORIGIN_REGISTRY,
        .text = str_copy(record.data + TEXT_OFFSET),
        .stamp = strtoull(record.data + IMAGE_DIGITS + 1, NULL, 16),
    };
    memcpy(name->digits, record.data, IMAGE_DIGITS);
    return true;
}

void catalog_look_up(const char *store, struct image_name *name)
{
    if (name->kind == ORIGIN_DIGEST) {
        memcpy(name->digits, reference_digits(name->text), IMAGE_DIGITS);
        return;
    }
    AUTO_FREE char *path = file_of(store, name);
    AUTO_IMAGE_NAME struct image_name found = {0};
    *name->digits = '\0';
    if (read_name(path, &found) && str_equal(found.text, name->text) && found.stamp == name->stamp)
        memcpy(name->digits, found.digits, sizeof(name->digits));
}

int catalog_find(const char *store, const char *word, struct image_name *name, struct error *error)
{
    struct image_name saved;
    if (catalog_saved_name(word, &saved, error) == 0) {
        catalog_look_up(store, &saved);
        if (*saved.digits != '\0') {
            *name = saved;
            return 0;
        }
        free(saved.text);
    }
    struct reference reference;
    if (reference_digits(word) != NULL) {
        *name = (struct image_name){.kind = ORIGIN_DIGEST, .text = str_copy(word)};
    } else if (is_path(word)) {
        if (name_path(word, name, error) < 0)
            return -1;
    } else {
        if (reference_parse(word, &reference, error) < 0)
            return -1;
        *name = (struct image_name){.kind = ORIGIN_REGISTRY, .text = reference_format(&reference)};
    }
    catalog_look_up(store, name);
    return 0;
}

int catalog_record(const char *store, const struct image_name *name, struct error *error)
{
    AUTO_FREE char *path = file_of(store, name);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *record =
        str_format("%s %016" PRIx64 " %s", name->digits, name->stamp, name->text);
    if (directory_make(AT_FDCWD, parent, 0700, error) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, record, strlen(record), error);
}

void image_name_free(struct image_name *name)
{
    free(name->text);
    *name = (struct image_name){0};
}

int catalog_hold(const char *store, const char *digits)
{
    AUTO_FREE char *path = path_join(store, digits);
    errno = ENOENT;
    AUTO_CLOSE int fd = *digits ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct stat locked, named;
    if (fd < 0 || flock(fd, LOCK_SH) < 0 || fstat(fd, &locked) < 0 || lstat(path, &named) < 0)
        return -1;
    /* cordon-gc may have moved it aside before the lock was taken. */
    errno = ENOENT;
    return locked.st_ino == named.st_ino ? fd_take(&fd) : -1;
}

/* False if one could not be read. */
static bool list_part(const char *store, const char *part, image_names *names)
{
    struct error ignored;
    AUTO_FREE char *directory = path_join(store, part);
    AUTO_STRLIST struct strlist files = {0};
    if (directory_list(AT_FDCWD, directory, &files, &ignored) < 0)
        return ignored.code == ENOENT;
    bool is_whole = true;
    vec_each (file, &files) {
        AUTO_FREE char *path = path_join(directory, *file);
        struct image_name name;
        if (!read_name(path, &name)) {
            is_whole = false;
            continue;
        }
        if (str_equal(part, CATALOG_SAVED))
            name.kind = ORIGIN_SAVED;
        /* A killed run may have left the draft of a name. */
        AUTO_FREE char *proper = file_of(store, &name);
        if (str_equal(path, proper))
            vec_push(names, name);
        else
            image_name_free(&name);
    }
    return is_whole;
}

bool catalog_list(const char *store, image_names *names)
{
    const bool is_whole = list_part(store, CATALOG_SAVED, names);
    list_part(store, CATALOG_NAMES, names);
    return is_whole;
}

void image_names_free(image_names *names)
{
    vec_each (name, names)
        image_name_free(name);
    free(names->items);
}

void catalog_judge_image(struct item *item)
{
    AUTO_FREE char *store = path_parent(item->path);
    AUTO_IMAGE_NAMES image_names names = {0};
    AUTO_TEXT struct text remark = {0};
    item->level = catalog_list(store, &names) ? LEVEL_SAFE : LEVEL_NEVER;
    if (item->level == LEVEL_NEVER)
        text_add(&remark,
                 "it may be saved: a file in " CATALOG_SAVED "/ beside it cannot be read\n");
    vec_each (name, &names) {
        if (!str_equal(name->digits, path_base(item->path)))
            continue;
        text_add(&remark, name->kind == ORIGIN_SAVED ? "saved as " : "from ");
        text_add_printable(&remark, name->text);
        if (name->kind == ORIGIN_SAVED) {
            AUTO_FREE char *file = file_of(store, name);
            text_add(&remark, "\nto let it go: rm ");
            text_add_shell(&remark, file);
            item->level = LEVEL_NEVER;
        } else if (item->level < LEVEL_ALL && !str_after(name->text, "/(pipe ")) {
            item->level = LEVEL_ALL;
        }
        text_add(&remark, "\n");
    }
    free(item->remark);
    item->remark = remark.length > 0 ? text_take(&remark) : NULL;
}

void catalog_judge_name(struct item *item)
{
    AUTO_IMAGE_NAME struct image_name name = {0};
    const bool is_read = read_name(item->path, &name);
    AUTO_FREE char *names = path_parent(item->path);
    AUTO_FREE char *store = path_parent(names);
    AUTO_FREE char *image = path_join(store, name.digits);
    /* The name of an image that is in use must outlast even `all`. */
    item->level = is_read && access(image, F_OK) == 0 ? LEVEL_NEVER : LEVEL_SWEEP;
}
