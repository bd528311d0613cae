/* rootfsmk: images, archives and directories to an ext4 root, and kernels to bootable ones. */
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
#include "image/ext4.h"
#include "image/kernel.h"
#include "image/prune.h"
#include "image/source.h"

enum {
    OUTPUT,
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

/* None of these changes a file by its name, or is ioctl, through which a capability would count. */
static const char calls[] =
    DEPUTY_CALLS " open openat openat2 lseek pread64 pwrite64 fcntl fsync fallocate ftruncate "
                 "stat lstat fstat newfstatat statx access faccessat faccessat2 getdents64 "
                 "readlinkat llistxattr lgetxattr";

/* The image's guest must not get to see what the caller has in its files or its environment. */
static int confine_self(struct request *request, struct confine_rules *rules, struct error *error)
{
    rules->calls = calls;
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
    for (; *sources != NULL; sources++) {
        const bool is_stdin = str_equal(*sources, "-");
        if ((is_stdin || str_equal(*sources, "/dev/stdin")) && isatty(STDIN_FILENO))
            return fail(error, "standard input: it is a terminal; name a source, or pipe one in");
        const char *path = is_stdin ? "/proc/self/fd/0" : *sources;
        struct stat status;
        rules.reads_trusted |= stat(path, &status) == 0 && S_ISDIR(status.st_mode);
        confine_allow(&rules, path, ACCESS_READ);
    }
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

static int make_image(struct request *request, char **sources, struct error *error)
{
    if (request->modules != NULL || request->init != NULL)
        return fail(error, "--modules and --init need --kernel");
    if (request->output == NULL && isatty(STDOUT_FILENO))
        return fail(error, "will not write an image to a terminal; name a file with -o");
    request->image.show_progress = isatty(STDERR_FILENO);

    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    char *standard_input[] = {"-", NULL};
    if (*sources == NULL)
        sources = standard_input;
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

int main(int argc, char **argv)
{
    static const struct usage usage = {
        .synopsis = "[OPTION]... [SOURCE]...",
        .summary = "Make an ext4 root from container images, tar archives and directories.",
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
        result = request.kernel ? make_kernel(&request, argv + result, &error)
                                : make_image(&request, argv + result, &error);
    strlist_free(&request.image.excludes);
    best_effort_free(&request.effort);
    return result < 0 ? refuse(&error) : finish_output(0);
}
