#include "probe/scene.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

static struct kernel_identity identify_kernel(void)
{
    struct kernel_identity kernel = {0};
    AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, kernel.boot_id, sizeof(kernel.boot_id) - 1) < 0)
        kernel.boot_id[0] = '\0';
    struct timespec running = {0};
    uname(&kernel.names);
    clock_gettime(CLOCK_BOOTTIME, &running);
    kernel.booted = time(NULL) - running.tv_sec;
    return kernel;
}

/* Some containers make up a boot id, so that alone shows nothing. */
bool clues_same_kernel(const struct clues *clues)
{
    const struct kernel_identity here = identify_kernel();
    const struct kernel_identity *host = &clues->kernel;
    if (*here.boot_id != '\0' && str_equal(here.boot_id, host->boot_id))
        return true;
    return str_equal(here.names.release, host->names.release) &&
           str_equal(here.names.version, host->names.version) &&
           (*here.boot_id == '\0' || llabs(here.booted - host->booted) <= 2);
}

char *clues_canary(const struct clues *clues)
{
    return str_format("canary-%s", clues->nonce);
}

char *clues_path(const struct clues *clues, const char *name)
{
    if (*name == '~')
        return str_format("%s/home%s", clues->root, name + 1);
    if (*name != '/')
        return str_copy(name);
    const char *base = path_base(name);
    return str_format("%.*sboxprobe-%s-%s", (int)(base - name), name, clues->nonce, base);
}

char *scene_path(const struct scene *scene, const char *name)
{
    return *name == '~' || *name == '/' ? clues_path(&scene->clues, name)
                                        : str_format("%s/work/%s", scene->clues.root, name);
}

int scene_open(struct scene *scene, const char *parent, struct error *error)
{
    *scene = (struct scene){.sleeper = -1, .ipc = {-1, -1, -1}};
    for (size_t i = 0; i < SCENE_SLOTS; i++)
        scene->slots[i] = -1;
    struct clues *clues = &scene->clues;
    clues->kernel = identify_kernel();
    clues->boxprobe = getpid();
    uint32_t nonce;
    if (getrandom(&nonce, sizeof(nonce), 0) != sizeof(nonce))
        return fail_errno(error, "cannot name the canaries");
    snprintf(clues->nonce, sizeof(clues->nonce), "%08" PRIx32, nonce);

    AUTO_FREE char *real = realpath(parent, NULL);
    AUTO_FREE char *root = real ? path_join(real, "boxprobe.XXXXXX") : NULL;
    if (root != NULL && strlen(root) > SCENE_LONGEST_ROOT)
        return fail(error, "%s is too long a path for sockets; give --directory a shorter one",
                    real);
    if (root == NULL || mkdtemp(root) == NULL)
        return fail_errno(error, "cannot make a directory in %s", parent);
    snprintf(clues->root, sizeof(clues->root), "%s", root);

    AUTO_FREE char *home = scene_path(scene, "~");
    AUTO_FREE char *work = path_join(root, "work");
    strlist_adopt(&scene->variables, str_format("HOME=%s", home));
    strlist_adopt(&scene->variables, str_format("PWD=%s", work));
    strlist_adopt(&scene->variables, str_format("XDG_CACHE_HOME=%s/.cache", home));
    return directory_make(AT_FDCWD, home, 0700, error) < 0
               ? -1
               : directory_make(AT_FDCWD, work, 0700, error);
}

static int write_new(const char *path, const void *bytes, size_t length, mode_t mode,
                     struct error *error)
{
    static const struct timespec times[] = {{SCENE_FILE_TIME}, {SCENE_FILE_TIME}};
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 || write_all(fd, bytes, length) < 0 || fchmod(fd, mode) < 0 ||
        futimens(fd, times) < 0)
        return fail_errno(error, "cannot make %s", path);
    return 0;
}

int scene_write(struct scene *scene, const char *name, const char *contents, struct error *error)
{
    AUTO_FREE char *path = scene_path(scene, name);
    AUTO_FREE char *directory = str_copy(path);
    path_up(directory);
    if ((*name != '/' && directory_make(AT_FDCWD, directory, 0700, error) < 0) ||
        write_new(path, contents, strlen(contents), SCENE_FILE_MODE, error) < 0)
        return -1;
    if (*name == '/')
        strlist_add(&scene->strays, path);
    return 0;
}

int scene_publish(const struct scene *scene, struct error *error)
{
    AUTO_FREE char *clues = scene_path(scene, SCENE_CLUES);
    AUTO_FREE char *program = scene_path(scene, SCENE_PROGRAM);
    AUTO_TEXT struct text self = {0};
    if (file_read(AT_FDCWD, "/proc/self/exe", 1 << 30, &self, error) < 0 ||
        write_new(program, self.data, self.length, 0755, error) < 0)
        return -1;
    return write_new(clues, &scene->clues, sizeof(scene->clues), 0644, error);
}

int clues_load(struct clues *clues, struct error *error)
{
    AUTO_TEXT struct text bytes = {0};
    if (file_read(AT_FDCWD, SCENE_CLUES, sizeof(*clues), &bytes, error) < 0)
        return -1;
    if (bytes.length != sizeof(*clues))
        return fail(error, "%s is damaged", SCENE_CLUES);
    memcpy(clues, bytes.data, sizeof(*clues));
    return 0;
}

void scene_close(struct scene *scene)
{
    for (size_t i = 0; i < SCENE_SLOTS; i++)
        cleanup_close(&scene->slots[i]);
    vec_each (path, &scene->strays)
        unlink(*path);
    struct error ignored;
    if (*scene->clues.root != '\0')
        tree_remove(AT_FDCWD, scene->clues.root, &ignored);
    strlist_free(&scene->strays);
    strlist_free(&scene->variables);
}
