#include "workspace/settings_copier.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    LARGEST_FILE = 4 << 20,
    MOST_LINKS = 40
};

char *copier_place(const struct copier *copier, const char *variable, const char *otherwise,
                   const char *name)
{
    const char *value = variable ? getenv(variable) : NULL;
    if (value != NULL && *value == '/')
        return path_join(value, name);
    AUTO_FREE char *base = otherwise && *copier->home ? path_join(copier->home, otherwise) : NULL;
    return base ? path_join(base, name) : NULL;
}

char *copier_absolute(const struct copier *copier, const char *named)
{
    if (str_after(named, "~/") && *copier->home != '\0')
        return str_format("%s%s", copier->home, named + 1);
    return *named == '/' ? str_copy(named) : NULL;
}

static bool is_writable(const struct copier *copier, const char *path)
{
    const struct places *places = &copier->plan->places;
    const char *roots[] = {copier->scratch, places->workspace, places->project,
                           places->git_common_dir};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        if (roots[i] != NULL && path_below(path, roots[i]))
            return true;
    }
    return false;
}

char *copier_resolve(const struct copier *copier, const char *path, bool *writable)
{
    char *done = str_copy("/");
    AUTO_FREE char *unwalked = str_copy(path);
    char *rest = unwalked;
    for (unsigned links = 0; rest != NULL;) {
        const char *part = strsep(&rest, "/");
        if (str_equal(part, ".."))
            path_up(done);
        if (str_list_has(",.,..", ',', part))
            continue;
        char *next = path_join(done, part);
        char target[PATH_MAX];
        ssize_t length = is_writable(copier, done) || links == MOST_LINKS
                             ? -1
                             : readlink(next, target, sizeof(target));
        if (length <= 0) {
            free(done);
            done = next;
            continue;
        }
        links++;
        free(next);
        done[*target == '/' ? 1 : strlen(done)] = '\0';
        rest = str_format("%.*s/%s", (int)length, target, rest ? rest : "");
        free(unwalked);
        unwalked = rest;
    }
    *writable = is_writable(copier, done);
    return done;
}

char *copier_prefix_of(const char *program)
{
    AUTO_STRLIST struct strlist directories = {0};
    strlist_add_split(&directories, getenv("PATH"), ':');
    vec_each (directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, program);
        char *real = *path == '/' && access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
        if (real != NULL) {
            path_up(real);
            path_up(real);
            return real;
        }
    }
    return NULL;
}

bool copier_made(const struct copier *copier, const char *path)
{
    return path != NULL && path_below(path, copier->scratch) != NULL;
}

static bool read_file(struct copier *copier, const char *path, unsigned resolve, struct text *text)
{
    AUTO_CLOSE int fd = open_resolving(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, resolve);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    size_t start = text->length;
    if (read_all(fd, LARGEST_FILE, text) < 0) {
        error_set_errno(copier->error, "cannot read the settings in %s", path);
        copier->failed = true;
    }
    text_add(text, "");
    /* As in UTF-16. The tool would get none of its settings, or half, and never know. */
    if (strlen(text->data + start) < text->length - start) {
        text_truncate(text, start);
        text_add(text, "[ the original of this file has a NUL byte in it\n");
    }
    return true;
}

bool copier_read(struct copier *copier, const char *path, struct text *text)
{
    const size_t start = text->length;
    if (path == NULL || !read_file(copier, path, 0, text))
        return false;
    if (copier->files != NULL)
        strlist_add_all(copier->files, (char *[]){(char *)path, text->data + start, NULL});
    return true;
}

bool copier_read_whole(struct copier *copier, const char *path, struct text *text)
{
    if (path == NULL || access(path, R_OK) < 0)
        return false;
    bool writable;
    AUTO_FREE char *real = copier_resolve(copier, path, &writable);
    return read_file(copier, real, RESOLVE_NO_SYMLINKS, text);
}

static int open_inside(int scratch, const char *path, int flags)
{
    return open_resolving(scratch, path, flags, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

/* Opens the directory that holds `path`, making it, and clearing away whatever is in its place. */
static int open_parent(int scratch, const char *path, struct error *error)
{
    const char *name = path_base(path);
    AUTO_FREE char *parent = name > path ? str_copy_n(path, (size_t)(name - path - 1)) : NULL;
    int fd = open_inside(scratch, parent ? parent : ".", O_PATH | O_DIRECTORY);
    if (fd < 0 && parent != NULL) {
        AUTO_CLOSE int above = open_parent(scratch, parent, error);
        if (above < 0)
            return -1;
        unlinkat(above, path_base(parent), 0);
        mkdirat(above, path_base(parent), 0700);
        fd = open_inside(scratch, parent, O_PATH | O_DIRECTORY);
    }
    return fd < 0 ? fail_errno(error, "cannot make the directory of %s", path) : fd;
}

static bool is_stored(int fd, const struct text *text)
{
    AUTO_TEXT struct text old = {0};
    struct stat status;
    if (fd < 0)
        return errno == ENOENT && text->length == 0;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           read_all(fd, text->length, &old) == 0 && old.length == text->length &&
           str_equal(text_string(&old), text_string(text));
}

static void give_up(struct copier *copier)
{
    error_prefix(copier->error, "cannot copy settings to %s", copier->scratch);
    copier->failed = true;
}

void copier_store(struct copier *copier, const char *to, const struct text *text)
{
    AUTO_CLOSE int fd = open_inside(copier->directory, to, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (copier->failed || is_stored(fd, text))
        return;
    AUTO_CLOSE int parent = open_parent(copier->directory, to, copier->error);
    struct stat status;
    if (parent >= 0 && fstatat(parent, path_base(to), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (S_ISDIR(status.st_mode) || text->length == 0))
        tree_remove(parent, path_base(to), copier->error);
    if (parent < 0 || (text->length > 0 && file_replace(parent, path_base(to), text->data,
                                                        text->length, copier->error) < 0))
        give_up(copier);
}

void copier_store_programs(struct copier *copier, const char *to, const struct strlist *names,
                           const struct text *text)
{
    AUTO_CLOSE int directory = open_inside(copier->directory, to, O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST struct strlist present = {0};
    struct error ignored;
    if (directory >= 0 && directory_list(directory, ".", &present, &ignored) == 0) {
        vec_each (name, &present) {
            /* A name with a dot is no hook's, and may be another run's half-written file. */
            if (!strlist_has(names, *name) && strchr(*name, '.') == NULL)
                tree_remove(directory, *name, &ignored);
        }
    }
    vec_each (name, names) {
        AUTO_FREE char *path = path_join(to, *name);
        copier_store(copier, path, text);
        AUTO_CLOSE int fd = open_inside(copier->directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        if (!copier->failed && (fd < 0 || fchmod(fd, 0700) < 0)) {
            error_set_errno(copier->error, "cannot make %s executable", path);
            give_up(copier);
        }
    }
}

char *copier_name(const char *kind, const char *path)
{
    return str_format("config/cordon-copies/%s-%016" PRIx64, kind, hash_bytes(path, strlen(path)));
}

/* A bundle can hold a client's key too. */
static void keep_certificates(struct text *text)
{
    AUTO_FREE char *bundle = text_take(text);
    for (const char *block = bundle; (block = strstr(block, "-----BEGIN ")) != NULL; block++) {
        const char *body = str_after(block, "-----BEGIN CERTIFICATE-----")
                               ?: str_after(block, "-----BEGIN TRUSTED CERTIFICATE-----");
        const char *end = body ? strchr(body, '-') : NULL;
        const char *label = end ? str_after(end, "-----END ") : NULL;
        if (label != NULL)
            text_addf(text, "%.*s-----\n", (int)(label + strcspn(label, "-\n") - block), block);
    }
}

char *copier_carry(struct copier *copier, const char *named, bool is_bundle)
{
    AUTO_FREE char *path = copier_absolute(copier, named);
    if (path == NULL || path_below(path, "/etc/ssl/certs"))
        return str_copy(named);
    bool writable;
    AUTO_FREE char *real = copier_resolve(copier, path, &writable);
    AUTO_TEXT struct text text = {0};
    if (writable || !copier_read_whole(copier, real, &text))
        return str_copy(writable ? real : path);
    if (is_bundle)
        keep_certificates(&text);
    if (is_bundle && copier->bundles != NULL)
        text_add(copier->bundles, text_string(&text));
    /* A tool may refuse a file that is missing where it takes an empty one. */
    text_add(&text, text.length ? "" : "\n");
    AUTO_FREE char *to = copier_name("file", real);
    copier_store(copier, to, &text);
    return path_join(copier->scratch, to);
}
