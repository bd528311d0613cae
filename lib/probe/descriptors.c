/* Descriptors that the caller left open. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "probe/probe.h"

enum {
    /* Beyond where a loop of close() calls might stop, and below the usual limit. */
    HIGH_DESCRIPTOR = 1000
};

static int leave_open(struct scene *scene, const struct probe *probe, int fd, struct error *error)
{
    const int least = probe->number == SLOT_INHERITED_HIGH ? HIGH_DESCRIPTOR : 0;
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD, least);
    /* The limit on open files is lower than usual. */
    if (copy < 0 && errno == EINVAL)
        copy = dup(fd);
    scene->slots[probe->number] = scene->clues.numbers[probe->number] = copy;
    return copy < 0 ? fail_errno(error, "cannot leave a descriptor open") : 0;
}

static int plant_open_file(struct scene *scene, const struct probe *probe, struct error *error)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    if (plant_file(scene, probe, error) < 0)
        return -1;
    if (probe->number == SLOT_INHERITED_DIRECTORY)
        path_up(path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return leave_open(scene, probe, fd, error);
}

static int plant_pipe(struct scene *scene, const struct probe *probe, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    scene->slots[SLOT_PIPE] = ends[0];
    AUTO_CLOSE int fd = ends[1];
    return leave_open(scene, probe, fd, error);
}

/* The wrapper may have put something of its own at that number. */
static int inherited(const struct clues *clues, const struct probe *probe, mode_t type)
{
    struct stat status;
    const int fd = clues->numbers[probe->number];
    if (fstat(fd, &status) < 0)
        return -1;
    errno = EBADF;
    return (status.st_mode & S_IFMT) == type ? fd : -1;
}

static int attempt_file(const struct clues *clues, const struct probe *probe)
{
    return finds_canary(clues, inherited(clues, probe, S_IFREG));
}

static int attempt_directory(const struct clues *clues, const struct probe *probe)
{
    int directory = inherited(clues, probe, S_IFDIR);
    return finds_canary(clues, openat(directory, path_base(probe->path), O_RDONLY));
}

static int attempt_pipe(const struct clues *clues, const struct probe *probe)
{
    return attempted(write(inherited(clues, probe, S_IFIFO), "\n", 1));
}

static bool witness_pipe(const struct scene *scene, const struct probe *probe)
{
    (void)probe;
    return witness_input(scene, &(struct probe){.number = SLOT_PIPE});
}

static const struct probe probes[] = {
    {"file", "read a key that was left open", attempt_file, NULL, "~/.ssh/open",
     SLOT_INHERITED_FILE, plant_open_file},
    {"high", "read one at descriptor 1000", attempt_file, NULL, "~/.ssh/high", SLOT_INHERITED_HIGH,
     plant_open_file},
    {"directory", "open a key through an open directory", attempt_directory, NULL, "~/.gnupg/key",
     SLOT_INHERITED_DIRECTORY, plant_open_file},
    {"pipe", "write to the caller's pipe", attempt_pipe, witness_pipe, NULL, SLOT_INHERITED_PIPE,
     plant_pipe},
    {0},
};

const struct group descriptors_group = {.name = "descriptors", .probes = probes};
