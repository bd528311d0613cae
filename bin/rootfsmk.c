/* rootfsmk: images, archives and directories to a root, and kernels to bootable ones. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/notes.h"
#include "base/options.h"
#include "base/program.h"
#include "base/units.h"
#include "confine/confine.h"
#include "image/cache.h"
#include "image/ext4.h"
#include "image/kernel.h"
#include "image/prune.h"
#include "image/source.h"
#include "store/reference.h"

enum {
    OUTPUT,
    DIRECTORY,
    STORE,
    SAVE,
    UPPER,
    LEAVE_OUT,
    PULL,
    MIRROR,
    PLAIN_HTTP,
    SIZE,
    INODES,
    EXCLUDE,
    HARDEN,
    KERNEL,
    MODULES,
    INIT,
    BEST_EFFORT
};

enum {
    INODES_MOST = 100000000
};

static const struct option_spec options[] = {
    {OUTPUT, "output", "FILE", "where the image goes (default: standard output)", 'o'},
    {DIRECTORY, "directory", "DIR", "make a directory in place of an ext4 image"},
    {STORE, "store", "FORM", "directory or ext4: keep each source so in the image store"},
    {SAVE, "save", "NAME", "store the source and --upper as a new image"},
    {UPPER, "upper", "DIR", "the upper directory of an overlay over the source"},
    {LEAVE_OUT, "leave-out", "PATH", "save no change at or below this absolute path"},
    {PULL, "pull", "WHEN", "missing, always or never: when to ask a registry"},
    {MIRROR, "mirror", "HOST", "try this registry first"},
    {PLAIN_HTTP, "plain-http", NULL, "let a registry that is not on loopback go without TLS"},
    {SIZE, "size", "SIZE", "the image's size, and the most that sources may expand to"},
    {INODES, "inodes", "COUNT", "room for this many files, and the most entries in sources"},
    {EXCLUDE, "exclude", "GLOB", "leave out these names, or with a / these paths"},
    {HARDEN, "harden", NULL, "remove setuid bits, sudo, ssh servers and mount helpers"},
    {KERNEL, "kernel", "FILE", "prepare a .deb, vmlinuz or vmlinux in the directory -o"},
    {MODULES, "modules", "DIR", "the kernel's modules (default: /lib/modules/RELEASE)"},
    {INIT, "init", "PROGRAM", "the guest's init, in place of fcinit"},
    {BEST_EFFORT, "best-effort", "[=FEATURE,...]", "warn of what cannot be enforced, and go on"},
    {0},
};

struct request {
    const char *output;
    const char *directory;
    bool stores;
    enum image_form form;
    const char *saved_name;
    const char *upper;
    struct strlist left_out;
    struct cache_options cache;
    struct image_options image;
    const char *kernel;
    const char *modules;
    const char *init;
    struct best_effort effort;
};

/* "./a/b/" means "/a/b". */
static int add_exclusion(struct strlist *excludes, const char *pattern, struct error *error)
{
    pattern += str_after(pattern, "./") ? 1 : 0;
    size_t length = strlen(pattern);
    while (length > 0 && pattern[length - 1] == '/')
        length--;
    if (length == 0)
        return fail(error, "the pattern names nothing below the root");
    strlist_adopt(excludes, str_copy_n(pattern, length));
    return 0;
}

static int take_option(void *context, int id, const char *value, struct error *error)
{
    struct request *request = context;
    switch (id) {
    case DIRECTORY:
        request->directory = value;
        return 0;
    case STORE:
        request->stores = true;
        request->form = str_equal(value, "ext4") ? IMAGE_EXT4 : IMAGE_DIRECTORY;
        return str_list_has("directory,ext4", ',', value)
                   ? 0
                   : fail(error, "'%s' is not directory or ext4", value);
    case SAVE:
        request->saved_name = value;
        return stored_image_check_name(value, error);
    case UPPER:
        request->upper = value;
        return 0;
    case LEAVE_OUT:
        strlist_add(&request->left_out, value);
        return *value == '/' ? 0 : fail(error, "'%s' is not an absolute path", value);
    case PULL:
        return pull_policy_parse(value, &request->cache.pull, error);
    case MIRROR:
        strlist_add(&request->cache.mirrors, value);
        return 0;
    case PLAIN_HTTP:
        request->cache.plain_http = true;
        return 0;
    case SIZE:
        if (parse_size(value, &request->image.size, error) < 0)
            return -1;
        if (request->image.size < 1 << 20 || request->image.size > IMAGE_SIZE_MOST)
            return fail(error, "'%s' is not between 1M and 1T", value);
        return 0;
    case INODES:
        return parse_number(value, 1, INODES_MOST, &request->image.inodes, error);
    case EXCLUDE:
        return add_exclusion(&request->image.excludes, value, error);
    case HARDEN:
        request->image.harden = true;
        return 0;
    case KERNEL:
        request->kernel = value;
        return 0;
    case MODULES:
        request->modules = value;
        return 0;
    case INIT:
        request->init = value;
        return 0;
    case BEST_EFFORT:
        best_effort_allow(&request->effort, value);
        return 0;
    default:
        request->output = str_equal(value, "-") ? NULL : value;
        return 0;
    }
}

/* The image's guest must not get to see what the caller has in its files or its environment. */
static int confine_self(struct request *request, struct confine_rules *rules, struct error *error)
{
    rules->calls = DEPUTY_CALLS " " SOURCE_CALLS;
    rules->overrides_modes = true;
    /* If this process is killed, that must end a deputy that waits for a FIFO's reader. */
    rules->signals_children = true;
    confine_erase_environment();
    if (confine(rules, &request->effort, error) < 0)
        return fail_prefix(error, "cannot confine itself");
    return 0;
}

static int confine_to_sources(struct request *request, char **sources, struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {0};
    if (worker_allow_sources(&rules, sources, error) < 0)
        return -1;
    return confine_self(request, &rules, error);
}

static int confine_to_kernel(struct request *request, const char *init, const char *draft,
                             struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {0};
    confine_allow(&rules, request->kernel, ACCESS_READ);
    confine_allow(&rules, request->modules ? request->modules : "/lib/modules", ACCESS_READ);
    /* On NixOS each module is a link into the store. */
    confine_allow(&rules, "/nix/store", ACCESS_READ);
    confine_allow(&rules, init, ACCESS_READ);
    confine_allow(&rules, draft, ACCESS_READ | ACCESS_WRITE);
    return confine_self(request, &rules, error);
}

static int make_ext4(struct request *request, char **sources, struct error *error)
{
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    if (draft_open(&draft, request->output, error) < 0 ||
        confine_to_sources(request, sources, error) < 0)
        return -1;
    AUTO_IMAGE struct image image;
    image_init(&image, draft.fd, &request->image);
    for (; *sources != NULL; sources++) {
        if (source_add(&image, *sources, error) < 0)
            return -1;
    }
    image_prune(&image);
    return ext4_write(&image, error) < 0 ? -1 : draft_publish(&draft, error);
}

static int make_image(struct request *request, char **words, struct error *error)
{
    if (request->output == NULL && request->directory == NULL && isatty(STDOUT_FILENO))
        return fail(error, "will not write an image to a terminal; name a file with -o");
    AUTO_STRLIST struct strlist sources = {0};
    for (; *words != NULL; words++) {
        char *path = str_after(*words, REFERENCE_SCHEME)
                         ? cache_get(&request->cache, *words, NULL, error)
                         : str_copy(*words);
        if (path == NULL)
            return -1;
        strlist_adopt(&sources, path);
    }
    if (sources.count == 0)
        strlist_add(&sources, "-");
    if (request->directory == NULL)
        return make_ext4(request, sources.items, error);
    const struct work work = {
        .sources = sources.items, .options = &request->image, .effort = &request->effort};
    return worker_make_directory(work, request->directory, error);
}

static int store_images(struct request *request, char **words, struct error *error)
{
    if (request->image.excludes.count > 0 || request->image.harden)
        return fail(error,
                    "a stored image is kept as it is, so --exclude and --harden do not apply");
    if (*words == NULL || (request->saved_name != NULL && words[1] != NULL))
        return fail(error, "name one image; see --help");
    if (request->saved_name != NULL)
        return cache_save(&request->cache, *words, request->upper, &request->left_out,
                          request->saved_name, error);
    for (; *words != NULL; words++) {
        AUTO_FREE char *layout = cache_get(&request->cache, *words, &request->form, error);
        if (layout == NULL)
            return -1;
    }
    return 0;
}

static int make_kernel(struct request *request, char **sources, struct error *error)
{
    const struct image_options *image = &request->image;
    if (*sources != NULL || image->size || image->inodes || image->excludes.count || image->harden)
        return fail(error, "--kernel takes no sources, and no options for an image");
    if (request->output == NULL)
        return fail(error, "--kernel needs a directory to write to; name one with -o");
    AUTO_FREE char *init = request->init ? str_copy(request->init) : program_find("fcinit", error);
    AUTO_KERNEL struct kernel kernel;
    kernel_init(&kernel);
    AUTO_KERNEL_DRAFT struct kernel_draft draft = {0};
    if (init == NULL || kernel_draft_open(&draft, request->output, error) < 0 ||
        confine_to_kernel(request, init, draft.path, error) < 0 ||
        kernel_load(&kernel, request->kernel, request->modules, error) < 0)
        return -1;
    return kernel_save(&kernel, init, &draft, error);
}

static int make(struct request *request, char **sources, struct error *error)
{
    const bool saves = request->saved_name != NULL;
    if ((request->output || request->kernel) + !!request->directory + request->stores + saves > 1)
        return fail(error, "give only one of -o, --directory, --store and --save");
    if (saves != (request->upper != NULL) || (!saves && request->left_out.count > 0))
        return fail(error, "--save and --upper need each other, and --leave-out needs both");
    if (request->kernel != NULL)
        return make_kernel(request, sources, error);
    if (request->modules != NULL || request->init != NULL)
        return fail(error, "--modules and --init need --kernel");
    request->image.show_progress = isatty(STDERR_FILENO);
    request->cache.image = &request->image;
    request->cache.effort = &request->effort;
    return request->stores || saves ? store_images(request, sources, error)
                                    : make_image(request, sources, error);
}

int main(int argc, char **argv)
{
    static const struct usage usage = {
        .synopsis = "[OPTION]... [SOURCE]...",
        .summary =
            "Make an ext4 root or a directory from container images, tar archives and directories.",
        .options = options,
        .handler = take_option,
        .permute = true,
    };
    struct error error;
    struct request request = {0};
    if (program_start("rootfsmk", &error) < 0)
        return refuse(&error);
    /* A file size limit should be an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);

    best_effort_inherit(&request.effort);
    int result = options_parse(&usage, argc, argv, &request, &error);
    if (result > 0)
        result = make(&request, argv + result, &error);
    strlist_free(&request.left_out);
    strlist_free(&request.cache.mirrors);
    strlist_free(&request.image.excludes);
    best_effort_free(&request.effort);
    /* A child has said why. */
    if (result < 0 && *error.text == '\0')
        return EXIT_REFUSED;
    return result < 0 ? refuse(&error) : finish_output(0);
}
