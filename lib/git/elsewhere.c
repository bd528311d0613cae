#include "git/elsewhere.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"

enum {
    LARGEST_FILE = 1 << 20,
    /* git reads the alternates of a repository, and of lenders up to five loans away. */
    DEEPEST_LOAN = 5,
    DEEPEST_MODULE = 32,
};

/* Reads a string in C's quotes, as git writes them. Gives what follows, or NULL if it is broken. */
static const char *read_quoted(const char *next, struct text *path)
{
    static const char letters[] = "abfnrtv\\\"";
    static const char meanings[] = "\a\b\f\n\r\t\v\\\"";
    for (next++; *next != '"'; next++) {
        char c = *next;
        if (c == '\0')
            return NULL;
        if (c == '\\') {
            const char *letter = *++next ? strchr(letters, *next) : NULL;
            if (letter != NULL) {
                c = meanings[letter - letters];
            } else if (strspn(next, "01234567") >= 3 && *next <= '3') {
                c = (char)((next[0] - '0') * 64 + (next[1] - '0') * 8 + (next[2] - '0'));
                next += 2;
            } else {
                return NULL;
            }
        }
        text_add_n(path, &c, 1);
    }
    return next + 1;
}

void git_alternates_parse(const char *text, struct strlist *paths)
{
    while (*text != '\0') {
        AUTO_TEXT struct text path = {0};
        const char *end = *text == '"' ? read_quoted(text, &path) : NULL;
        if (end == NULL) {
            end = text + strcspn(text, "\n");
            text_truncate(&path, 0);
            text_add_n(&path, text, *text == '#' ? 0 : (size_t)(end - text));
        }
        if (path.length > 0)
            strlist_add(paths, path.data);
        text = end + (*end != '\0');
    }
}

/* Follows no link, or a command could put another file in the place of a guarded one. */
static bool read_plain(const char *directory, const char *name, struct text *text)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd =
        open_resolving(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
    struct stat status;
    text_add(text, "");
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           read_all(fd, LARGEST_FILE, text) >= 0;
}

static mode_t type_of(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static void list_directories(const char *directory, struct strlist *paths)
{
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, directory, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        if (type_of(directory, *name) == S_IFDIR)
            strlist_adopt(paths, path_join(directory, *name));
    }
}

/* A submodule's name may have slashes, so its repository may lie deeper. */
static void list_modules(const char *directory, bool is_repository, int depth,
                         struct strlist *modules)
{
    if (depth > DEEPEST_MODULE || (is_repository && type_of(directory, "modules") != S_IFDIR))
        return;
    AUTO_FREE char *parent = is_repository ? path_join(directory, "modules") : str_copy(directory);
    AUTO_STRLIST struct strlist children = {0};
    list_directories(parent, &children);
    vec_each (child, &children) {
        const bool is_module = type_of(*child, "HEAD") != 0;
        if (is_module)
            strlist_add(modules, *child);
        list_modules(*child, is_module, depth + 1, modules);
    }
}

struct search {
    struct strlist *found;
    step_list *steps;
    /* If not NULL, a lender must lie in one of these directories. */
    const struct strlist *bounds;
};

typedef bool path_test(const struct search *search, const char *real);

/* Gives the real path if it is new and passes the test. A path that fails leaves no steps. */
static const char *follow(const struct search *search, const char *directory, const char *path,
                          path_test *test)
{
    struct error ignored;
    struct resolved target;
    step_list steps = {0};
    AUTO_FREE char *joined = path_join(directory, path);
    AUTO_CLOSE int fd = resolve_path(joined, &target, &steps, &ignored);
    AUTO_FREE char *real = target.path;
    const bool passes = fd >= 0 && test(search, real);
    if (passes) {
        vec_each (step, &steps)
            vec_push(search->steps, *step);
        steps.count = 0;
    }
    steps_free(&steps);
    if (!passes || strlist_has(search->found, real))
        return NULL;
    strlist_add(search->found, real);
    return search->found->items[search->found->count - 1];
}

static bool is_lender(const struct search *search, const char *real)
{
    bool within = search->bounds == NULL;
    for (size_t i = 0; !within && i < search->bounds->count; i++)
        within = path_below(real, search->bounds->items[i]) != NULL;
    return within && str_equal(path_base(real), "objects") && type_of(real, "pack") == S_IFDIR &&
           type_of(real, "../HEAD") != 0;
}

static void find_lenders(const struct search *search, const char *objects, int depth)
{
    AUTO_TEXT struct text text = {0};
    AUTO_STRLIST struct strlist paths = {0};
    if (depth <= DEEPEST_LOAN && read_plain(objects, "info/alternates", &text))
        git_alternates_parse(text.data, &paths);
    vec_each (path, &paths) {
        const char *lender = follow(search, objects, *path, is_lender);
        if (lender != NULL)
            find_lenders(search, lender, depth + 1);
    }
}

void git_find_lenders(const char *git_dir, const char *common_dir, struct strlist *found,
                      step_list *steps)
{
    const size_t first = found->count;
    AUTO_FREE char *objects = path_join(common_dir, "objects");
    find_lenders(&(struct search){found, steps}, objects, 0);

    /*
     * A command can make up a submodule. So one may borrow only as `git clone --reference
     * --recurse-submodules` has it: from the submodules of a lender to the whole.
     */
    AUTO_STRLIST struct strlist bounds = {0};
    for (size_t i = first; i < found->count; i++) {
        AUTO_FREE char *lender = path_parent(found->items[i]);
        strlist_adopt(&bounds, path_join(lender, "modules"));
    }
    AUTO_STRLIST struct strlist modules = {0};
    if (bounds.count > 0)
        list_modules(git_dir, true, 0, &modules);
    vec_each (module, &modules) {
        AUTO_FREE char *own = path_join(*module, "objects");
        find_lenders(&(struct search){found, steps, &bounds}, own, 0);
    }
}

/* It need not point back: git keeps the record of a worktree whose repository has moved. */
static bool is_gitfile(const struct search *search, const char *real)
{
    (void)search;
    AUTO_TEXT struct text text = {0};
    return str_equal(path_base(real), ".git") && read_plain("/", real, &text) &&
           str_after(text.data, "gitdir: ");
}

void git_find_worktrees(const char *common_dir, struct strlist *found, step_list *steps)
{
    AUTO_STRLIST struct strlist repositories = {0};
    AUTO_STRLIST struct strlist records = {0};
    strlist_add(&repositories, common_dir);
    list_modules(common_dir, true, 0, &repositories);
    vec_each (repository, &repositories) {
        AUTO_FREE char *worktrees = path_join(*repository, "worktrees");
        list_directories(worktrees, &records);
    }
    vec_each (record, &records) {
        AUTO_TEXT struct text path = {0};
        if (read_plain(*record, "gitdir", &path))
            follow(&(struct search){found, steps}, *record, str_trim(path.data), is_gitfile);
    }
}
