#include "image/modules.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "image/binary.h"
#include "image/decompress.h"

enum {
    MODULE_BYTES_MOST = 64 << 20,
    MODULES_MOST = 64
};

/* In the order of loading. Each VMM needs only some of those that are not essential. */
static const struct {
    const char *name;
    bool essential;
} drivers[] = {
    {"virtio_mmio", false},
    {"virtio_pci", false},
    {"virtio_blk", true},
    {"virtio_console", false},
    {"virtio_net", false},
    {"vmw_vsock_virtio_transport", false},
    /* ext4 asks for this by an alias, and so does not depend on it. */
    {"crc32c_generic", false},
    {"ext4", true},
    {"overlay", true},
};

/* What those usually depend on. Knowing it only saves reading a package twice. */
static const char *const usual_dependencies[] = {
    "virtio",
    "virtio_ring",
    "virtio_pci_legacy_dev",
    "virtio_pci_modern_dev",
    "vsock",
    "failover",
    "net_failover",
    "vmw_vsock_virtio_transport_common",
    "dimlib",
    "crc16",
    "mbcache",
    "jbd2",
};

static char *canonical(const char *name, size_t length)
{
    char *copy = str_copy_n(name, length);
    for (char *dash = copy; (dash = strchr(dash, '-')) != NULL;)
        *dash = '_';
    return copy;
}

static struct module *find(const struct modules *modules, const char *name, size_t length)
{
    AUTO_FREE char *key = canonical(name, length);
    vec_each (module, &modules->wanted) {
        if (str_equal(module->name, key))
            return module;
    }
    return NULL;
}

static void want(struct modules *modules, const char *name)
{
    if (find(modules, name, strlen(name)) != NULL || modules->wanted.count == MODULES_MOST)
        return;
    vec_push(&modules->wanted, (struct module){.name = canonical(name, strlen(name))});
    modules->grew = true;
}

void modules_init(struct modules *modules)
{
    *modules = (struct modules){0};
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        want(modules, drivers[i].name);
    for (size_t i = 0; i < COUNT_OF(usual_dependencies); i++)
        want(modules, usual_dependencies[i]);
}

void modules_free(struct modules *modules)
{
    vec_each (module, &modules->wanted) {
        free(module->name);
        text_free(&module->contents);
    }
    free(modules->wanted.items);
    free(modules->order.items);
    text_free(&modules->built_in);
}

bool modules_want_more(struct modules *modules)
{
    const bool grew = modules->grew;
    modules->grew = false;
    return grew;
}

static struct module *module_at(const struct modules *modules, const char *path)
{
    const char *name = path_base(path);
    const size_t length = strcspn(name, ".");
    if (!str_list_has(".ko,.ko.xz,.ko.zst,.ko.gz", ',', name + length))
        return NULL;
    return find(modules, name, length);
}

bool modules_want(const struct modules *modules, const char *path)
{
    const struct module *module = module_at(modules, path);
    if (module != NULL)
        return module->contents.length == 0;
    return str_equal(path_base(path), "modules.builtin") && modules->built_in.length == 0;
}

static const char *info(const struct module *module, const char *key)
{
    return module_info(cursor_over(module->contents.data, module->contents.length), key);
}

int modules_take(struct modules *modules, const char *path, struct stream *file,
                 struct error *error)
{
    struct module *module = module_at(modules, path);
    AUTO_DECOMPRESSOR struct decompressor decompressor = {0};
    if (decompressor_open(&decompressor, file, error) < 0 ||
        stream_collect(decompressor.output, MODULE_BYTES_MOST,
                       module ? &module->contents : &modules->built_in, error) < 0)
        return fail_prefix(error, "%s", path);
    if (module == NULL)
        return 0;
    if (info(module, "vermagic") == NULL)
        return fail(error, "%s: it is not a kernel module", path);
    AUTO_STRLIST struct strlist dependencies = {0};
    strlist_add_split(&dependencies, info(module, "depends"), ',');
    vec_each (name, &dependencies)
        want(modules, *name);
    return 0;
}

static int offer_tree(struct modules *modules, const char *directory, struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, directory, &names, error) < 0)
        return -1;
    strlist_sort(&names);
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            if (offer_tree(modules, path, error) < 0)
                return -1;
        } else if (modules_want(modules, path)) {
            AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
            if (fd < 0)
                return fail_errno(error, "cannot read %s", path);
            AUTO_FREE struct file_stream *file = file_stream_new(fd);
            if (modules_take(modules, path, &file->stream, error) < 0)
                return -1;
        }
    }
    return 0;
}

int modules_search(struct modules *modules, const char *directory, struct error *error)
{
    modules->grew = true;
    while (modules_want_more(modules)) {
        if (offer_tree(modules, directory, error) < 0)
            return -1;
    }
    return 0;
}

static int order(struct modules *modules, struct module *module, const char *release,
                 struct error *error)
{
    if (module->ordered)
        return 0;
    module->ordered = true;
    const char *rest = str_after(info(module, "vermagic"), release);
    if (rest == NULL || *rest != ' ')
        return fail(error, "the module %s was not built for Linux %s", module->name, release);
    AUTO_STRLIST struct strlist dependencies = {0};
    strlist_add_split(&dependencies, info(module, "depends"), ',');
    vec_each (name, &dependencies) {
        struct module *needed = find(modules, *name, strlen(*name));
        if (needed == NULL || needed->contents.length == 0)
            return fail(error, "the module %s needs %s, which is missing", module->name, *name);
        if (order(modules, needed, release, error) < 0)
            return -1;
    }
    vec_push(&modules->order, (size_t)(module - modules->wanted.items));
    return 0;
}

int modules_order(struct modules *modules, const char *release, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        struct module *module = &modules->wanted.items[i];
        AUTO_FREE char *line_end = str_format("/%s.ko\n", module->name);
        if (module->contents.length > 0) {
            if (order(modules, module, release, error) < 0)
                return -1;
        } else if (drivers[i].essential && modules->built_in.length > 0 &&
                   strstr(modules->built_in.data, line_end) == NULL) {
            return fail(error, "the kernel has no %s, built in or as a module", module->name);
        }
    }
    return 0;
}
