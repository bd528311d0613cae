#include "ns/image.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/packet.h"
#include "base/path.h"
#include "git/config.h"
#include "ns/bind.h"

#define HOSTS "/etc/hosts"
#define RESOLVER "/etc/resolv.conf"
#define GIT_SYSTEM "/etc/gitconfig"
#define GIT_USERS "/dev/.gitconfig"
#define APT_SETTINGS "/etc/apt/apt.conf.d/00cordon"

enum {
    LARGEST_FITTING = 64 << 20
};

void image_list_fittings(const struct plan *plan, struct strlist *paths)
{
    strlist_add_all(paths, (char *[]){HOSTS, RESOLVER, APT_SETTINGS, "/dev", NULL});
    vec_each (entry, &plan->mounts) {
        if (entry->kind != MOUNT_IMAGE)
            strlist_add(paths, entry->path);
    }
}

/* A grant of the same path has its empty file here already, and wins. */
static int put(const char *path, const struct text *contents, struct error *error)
{
    AUTO_FREE char *place = staged(path);
    AUTO_CLOSE int parent = open_made(place, (size_t)(path_base(place) - place));
    AUTO_CLOSE int fd = parent < 0 ? -1
                                   : openat(parent, path_base(place),
                                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 ? errno != EEXIST : write_all(fd, text_string(contents), contents->length) < 0)
        return fail_errno(error, "cannot give the image its %s", path);
    return 0;
}

static int open_in(int image, const char *path, int flags)
{
    return open_resolving(image, path, flags | O_CLOEXEC, RESOLVE_IN_ROOT);
}

/* A file that is missing counts as empty. */
static int read_in(int image, const char *path, struct text *contents, struct error *error)
{
    AUTO_CLOSE int fd = open_in(image, path, O_RDONLY | O_NONBLOCK);
    return fd >= 0 && read_all(fd, LARGEST_FITTING, contents) < 0
               ? fail_errno(error, "cannot read the image's %s", path)
               : 0;
}

/* Whether a line has the same third field as `line`. */
static bool lists_id(const char *lines, const char *line)
{
    const char *id = strchr(strchr(line, ':') + 1, ':');
    const size_t length = strcspn(id + 1, ":") + 2;
    for (const char *next = lines; next != NULL; next = strchr(next + 1, '\n')) {
        const char *second = strchr(next, ':');
        const char *third = second ? strchr(second + 1, ':') : NULL;
        if (third != NULL && strncmp(third, id, length) == 0)
            return true;
    }
    return false;
}

static int add_account(int image, const char *path, const char *line, struct error *error)
{
    if (line == NULL)
        return 0;
    AUTO_TEXT struct text text = {0};
    if (read_in(image, path, &text, error) < 0)
        return -1;
    if (lists_id(text_string(&text), line))
        return 0;
    text_addf(&text, "%s%s", text.length && text.data[text.length - 1] != '\n' ? "\n" : "", line);
    return put(path, &text, error);
}

static void add_git_path(struct text *out, const char *section, const char *key,
                         const char *scratch, const char *name)
{
    AUTO_FREE char *path = str_format("%s/config/git/%s", scratch, name);
    git_config_add_header(out, section, NULL);
    git_config_add_setting(out, key, path);
}

/*
 * The copies of the user's settings go below all of the image's. The line that includes them names
 * no path of the host's, since `git config --system` would put it in a saved image.
 */
static int add_git_settings(const struct plan *plan, int image, struct error *error)
{
    static const char include[] = "[include]\n\tpath = " GIT_USERS "\n";
    const char *scratch = plan->places.scratch;
    if (scratch == NULL)
        return 0;
    AUTO_TEXT struct text users = {0};
    add_git_path(&users, "core", "excludesFile", scratch, "ignore");
    add_git_path(&users, "core", "attributesFile", scratch, "attributes");
    add_git_path(&users, "include", "path", scratch, "system");
    add_git_path(&users, "include", "path", scratch, "global");
    AUTO_TEXT struct text own = {0};
    AUTO_TEXT struct text system = {0};
    if (read_in(image, GIT_SYSTEM, &own, error) < 0 || put(GIT_USERS, &users, error) < 0)
        return -1;
    text_addf(&system, "%s%s", str_after(text_string(&own), include) ? "" : include,
              text_string(&own));
    return put(GIT_SYSTEM, &system, error);
}

static int add_files(const struct plan *plan, int image, struct error *error)
{
    struct utsname host = {0};
    uname(&host);
    AUTO_TEXT struct text hosts = {0};
    text_addf(&hosts, "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n", host.nodename);
    AUTO_TEXT struct text resolver = {0};
    struct error absent;
    if (put(HOSTS, &hosts, error) < 0 ||
        (file_read(AT_FDCWD, RESOLVER, LARGEST_FITTING, &resolver, &absent) == 0 &&
         put(RESOLVER, &resolver, error) < 0) ||
        add_account(image, "/etc/passwd", plan->account, error) < 0 ||
        add_account(image, "/etc/group", plan->group, error) < 0 ||
        add_git_settings(plan, image, error) < 0)
        return -1;
    AUTO_CLOSE int apt =
        plan_number(plan, KEY_ROOT, false) ? open_in(image, "/etc/apt", O_PATH) : -1;
    AUTO_TEXT struct text settings = {0};
    /* It would download as a second user. */
    text_add(&settings, "APT::Sandbox::User \"root\";\n");
    return apt < 0 ? 0 : put(APT_SETTINGS, &settings, error);
}

/*
 * An overlay shows the upper one of two directories' modes, and of two entries. So a directory
 * takes the mode of the image's, and a link of the host's gives way to whatever the image has.
 */
static int yield(int fittings, int image, struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(fittings, ".", &names, error) < 0)
        return -1;
    vec_each (name, &names) {
        struct stat ours, theirs;
        if (fstatat(image, *name, &theirs, AT_SYMLINK_NOFOLLOW) < 0 ||
            fstatat(fittings, *name, &ours, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISLNK(ours.st_mode) && unlinkat(fittings, *name, 0) < 0)
            return fail_errno(error, "cannot fit %s to the image", *name);
        if (!S_ISDIR(ours.st_mode) || !S_ISDIR(theirs.st_mode))
            continue;
        const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        AUTO_CLOSE int inner = openat(fittings, *name, flags);
        AUTO_CLOSE int below = openat(image, *name, flags);
        if (inner < 0 || below < 0 || fchmodat(fittings, *name, theirs.st_mode & ALLPERMS, 0) < 0)
            return fail_errno(error, "cannot fit %s to the image", *name);
        if (yield(inner, below, error) < 0)
            return -1;
    }
    return 0;
}

int image_mount(const struct view *view, struct error *error)
{
    AUTO_CLOSE int image = open(view->image, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fittings = open(STAGE_ROOT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* Through links, because commas and colons in a path would be taken for syntax. */
    if (image < 0 || fittings < 0 || symlink(view->image, "image") < 0 ||
        symlink(view->image_layer, "top") < 0 || mkdir("top/work", 0700) < 0 ||
        mkdir("top/upper", 0755) < 0)
        return fail_errno(error, "cannot prepare the image %s", view->plan->places.image);
    if (add_files(view->plan, image, error) < 0 || yield(fittings, image, error) < 0)
        return -1;
    if (mount("overlay", STAGE_ROOT, "overlay", MS_NOSUID | MS_NODEV,
              "lowerdir=" STAGE_ROOT ":image,upperdir=top/upper,workdir=top/work,userxattr,"
              "volatile") == 0)
        return 0;
    error_set_errno(error, "cannot put an overlay on the image %s", view->plan->places.image);
    return fail_advise(error, "%s must be on a local disk; XDG_CACHE_HOME moves it",
                       view->image_layer);
}

/* Removes those directories, each inside the one before. Gives the innermost, still open, or -1. */
static int remove_nested(int parent, const char *const *names)
{
    /* The overlay makes its own with no permissions. */
    (void)!fchmodat(parent, *names, 0700, AT_SYMLINK_NOFOLLOW);
    AUTO_CLOSE int fd = openat(parent, *names, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (names[1] == NULL)
        unlinkat(fd, "dirty", 0);
    const int innermost = names[1] ? remove_nested(fd, names + 1) : fd_take(&fd);
    unlinkat(parent, *names, AT_REMOVEDIR);
    return innermost;
}

/*
 * On a disk that is mounted with `discard`, freeing a directory can wait for the device. One that
 * is open is not freed yet, nor are those above it.
 */
void image_remove_layer(struct run_directory *layer)
{
    if (layer->path == NULL)
        return;
    const int held[] = {
        remove_nested(layer->fd, (const char *[]){"work", "work", "incompat", "volatile", NULL}),
        openat(layer->fd, "upper", O_PATH | O_NOFOLLOW | O_CLOEXEC),
    };
    run_directory_remove(layer);
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        if (held[i] >= 0)
            packet_abandon(held[i]);
    }
}
