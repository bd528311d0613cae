#include "changes/step.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "changes/gitlock.h"
#include "changes/rewrite.h"

#define INDEX_LOCK "index.lock"

struct stage_name stage_name(size_t slot)
{
    struct stage_name name;
    snprintf(name.text, sizeof(name.text), "%zu", slot);
    return name;
}

void apply_steps_free(apply_steps *steps)
{
    vec_each (step, steps) {
        free(step->path);
        text_free(&step->old_text);
        text_free(&step->new_text);
    }
    free(steps->items);
    *steps = (apply_steps){0};
}

void stepper_close(struct stepper *stepper)
{
    if (stepper->parent_path != NULL)
        cleanup_close(&stepper->parent);
    cleanup_free(&stepper->parent_path);
    stepper->parent_path = NULL;
}

uint64_t step_mark(const struct stamp *stamp)
{
    const uint64_t parts[] = {stamp->mode, stamp->inode, stamp->size, stamp->modified};
    return hash_bytes(parts, sizeof(parts)) | 1;
}

/* 0 for nothing. */
static uint64_t mark_at(const struct apply_step *step, int directory, const char *name)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    const struct stamp stamp = stamp_of(&status);
    const uint64_t digest = step->facts.kind == STEP_SWAP_INDEX && S_ISREG(stamp.mode)
                                ? digest_read(directory, name)
                                : 0;
    return digest ? digest : step_mark(&stamp);
}

static bool is_swap(const struct apply_step *step)
{
    return step->facts.kind == STEP_SWAP || step->facts.kind == STEP_SWAP_INDEX;
}

static int open_directory(const struct stepper *stepper, const char *path)
{
    return open_resolving(stepper->workspace, *path ? path : ".", O_PATH | O_DIRECTORY,
                          RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

static int parent_of(struct stepper *stepper, const char *path)
{
    const size_t length = (size_t)(path_base(path) - path);
    if (stepper->parent_path != NULL && stepper->parent >= 0 &&
        strlen(stepper->parent_path) == length && memcmp(stepper->parent_path, path, length) == 0)
        return stepper->parent;
    stepper_close(stepper);
    stepper->parent_path = str_copy_n(path, length);
    return stepper->parent = open_directory(stepper, stepper->parent_path);
}

/* After a failure: whether the host has something else at the path, or on the way to it. */
static bool is_otherwise(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EEXIST ||
           errno == ENOTEMPTY;
}

static int set_mode(const struct stepper *stepper, const char *path, mode_t mode)
{
    struct stat status;
    AUTO_CLOSE int fd = open_directory(stepper, path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return is_otherwise() ? 0 : -1;
    mode |= status.st_mode & S_ISGID;
    /* fchmod takes no O_PATH descriptor, and "." would need the permission to search. */
    char self[32];
    snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
    return (status.st_mode & ALLPERMS) == mode ? 0 : chmod(self, mode);
}

static int make_directory(int parent, const char *name, mode_t mode)
{
    struct stat status;
    const mode_t mask = umask(0);
    const int result = mkdirat(parent, name, mode | S_IRWXU);
    umask(mask);
    if (result == 0 || errno != EEXIST || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return result;
    errno = EEXIST;
    return S_ISDIR(status.st_mode) ? 0 : -1;
}

static int move_new(int from, const char *old, int to, const char *name)
{
    const int result = renameat2(from, old, to, name, RENAME_NOREPLACE);
    if (result == 0 || errno != EINVAL)
        return result;
    return linkat(from, old, to, name, 0) < 0 ? -1 : unlinkat(from, old, 0);
}

/* Whether what a step has moved to the stage is what the plan saw, and nobody is writing it. */
static bool took_expected(const struct stepper *stepper, const struct apply_step *step)
{
    const struct step_facts *facts = &step->facts;
    const struct stage_name slot = stage_name(facts->slot);
    if (facts->old_mark == 0 || (!is_swap(step) && facts->kind != STEP_TAKE))
        return true;
    /* The kernel gives no lease on a file that is open for writing. */
    AUTO_CLOSE int fd =
        facts->kind == STEP_SWAP && S_ISREG(facts->old_mode)
            ? openat(stepper->stage, slot.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
            : -1;
    if (fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN)
        return false;
    const uint64_t mark = mark_at(step, stepper->stage, slot.text);
    return mark == facts->old_mark || mark == 0;
}

static bool is_taken(const struct stepper *stepper, const struct apply_step *step)
{
    const uint64_t mark = mark_at(step, stepper->stage, stage_name(step->facts.slot).text);
    switch (step->facts.kind) {
    case STEP_TAKE:
        return mark != 0;
    case STEP_ADD:
        return mark == 0;
    case STEP_SWAP:
    case STEP_SWAP_INDEX:
        return mark != step->facts.new_mark;
    default:
        return false;
    }
}

static int perform(struct stepper *stepper, const struct apply_step *step, int parent)
{
    const struct step_facts *facts = &step->facts;
    const struct stage_name slot = stage_name(facts->slot);
    const char *name = path_base(step->path);
    switch (facts->kind) {
    case STEP_MKDIR:
        return make_directory(parent, name, facts->new_mode);
    case STEP_RMDIR:
        return unlinkat(parent, name, AT_REMOVEDIR);
    case STEP_TAKE:
        return renameat(parent, name, stepper->stage, slot.text);
    case STEP_ADD:
        return move_new(stepper->stage, slot.text, parent, name);
    case STEP_SWAP:
    case STEP_SWAP_INDEX:
        /* Looking first means that a newer version of the host's is hardly ever moved. */
        if (facts->old_mark != 0 && mark_at(step, parent, name) != facts->old_mark)
            return STEP_CONFLICT;
        return renameat2(stepper->stage, slot.text, parent, name, RENAME_EXCHANGE);
    default:
        return rewrite_settings(parent, name, &step->old_text, &step->new_text);
    }
}

static int take(struct stepper *stepper, const struct apply_step *step)
{
    const enum step_kind kind = step->facts.kind;
    if (kind == STEP_MODE)
        return set_mode(stepper, step->path, step->facts.new_mode);
    if (!stepper->resumes || !is_taken(stepper, step)) {
        const int parent = parent_of(stepper, step->path);
        const int result = parent < 0 ? -1 : perform(stepper, step, parent);
        const bool is_gone = result < 0 && (errno == ENOENT || errno == ENOTDIR);
        if (is_gone && (kind == STEP_TAKE || kind == STEP_RMDIR))
            return 0;
        if (result != 0)
            return result < 0 && !is_otherwise() ? -1 : STEP_CONFLICT;
    }
    return took_expected(stepper, step) ? 0 : STEP_CONFLICT;
}

/*
 * For a step that cannot be undone, because the host has written the path since. If the file in the
 * stage is not the one that the plan saw, it is the only copy of an edit, and gets a name of its
 * own.
 */
static int leave(struct stepper *stepper, const struct apply_step *step, int parent)
{
    const struct stage_name slot = stage_name(step->facts.slot);
    stepper->left++;
    if (step->facts.kind == STEP_ADD || step->facts.old_mark == 0 ||
        mark_at(step, stepper->stage, slot.text) == step->facts.old_mark)
        return 0;
    AUTO_FREE char *name =
        str_format("%.200s.set-aside-%d-%s", path_base(step->path), getpid(), slot.text);
    if (move_new(stepper->stage, slot.text, parent < 0 ? stepper->workspace : parent, name) < 0)
        return -1;
    report("warning: %s was changed twice meanwhile; the first version is set aside as %s",
           step->path, name);
    return 0;
}

static int move_back(struct stepper *stepper, const struct apply_step *step, int parent)
{
    const struct step_facts *facts = &step->facts;
    const struct stage_name slot = stage_name(facts->slot);
    const char *name = path_base(step->path);
    const uint64_t present = parent < 0 ? 0 : mark_at(step, parent, name);
    if (parent < 0 || present != (facts->kind == STEP_TAKE ? 0 : facts->new_mark))
        return facts->kind == STEP_ADD && present == 0 ? 0 : leave(stepper, step, parent);
    if (facts->kind == STEP_TAKE)
        return move_new(stepper->stage, slot.text, parent, name);
    return renameat2(parent, name, stepper->stage, slot.text, is_swap(step) ? RENAME_EXCHANGE : 0);
}

static int undo(struct stepper *stepper, const struct apply_step *step)
{
    const struct step_facts *facts = &step->facts;
    const char *name = path_base(step->path);
    if (facts->kind == STEP_MODE)
        return set_mode(stepper, step->path, facts->old_mode);
    const int parent = parent_of(stepper, step->path);
    if (parent < 0 && !is_otherwise())
        return -1;
    int result = 0;
    if (facts->kind == STEP_MKDIR && parent >= 0)
        result = unlinkat(parent, name, AT_REMOVEDIR);
    else if (facts->kind == STEP_RMDIR && parent >= 0)
        result = make_directory(parent, name, facts->old_mode);
    else if (facts->kind == STEP_REWRITE && parent >= 0)
        result = rewrite_settings(parent, name, &step->new_text, &step->old_text);
    else if (is_taken(stepper, step))
        return move_back(stepper, step, parent);
    return result < 0 && !is_otherwise() ? -1 : 0;
}

/* A git that has read the old index must not put that back, refreshed, over the new one. */
static int under_lock(struct stepper *stepper, const struct apply_step *step,
                      int (*act)(struct stepper *, const struct apply_step *))
{
    const int parent = step->facts.kind == STEP_SWAP_INDEX ? parent_of(stepper, step->path) : -1;
    if (parent < 0)
        return act(stepper, step);
    AUTO_CLOSE int lock = gitlock_take(parent, INDEX_LOCK);
    if (lock < 0)
        return -1;
    const int result = act(stepper, step);
    gitlock_release(parent, INDEX_LOCK);
    return result;
}

int step_take(struct stepper *stepper, const struct apply_step *step)
{
    return under_lock(stepper, step, take);
}

int step_undo(struct stepper *stepper, const struct apply_step *step)
{
    /* A lock that kept the step from being taken must not keep the others from being undone. */
    if (step->facts.kind == STEP_SWAP_INDEX && !is_taken(stepper, step) &&
        !gitlock_is_ours(parent_of(stepper, step->path), INDEX_LOCK))
        return 0;
    return under_lock(stepper, step, undo);
}

void step_note_restored(struct stepper *stepper, const struct apply_step *step,
                        struct text *records)
{
    struct stat status;
    const int parent = parent_of(stepper, step->path);
    const char *name = path_base(step->path);
    if (parent < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    const struct stamp stamp = stamp_read(parent, name, step->path, &status);
    if (step->facts.kind == STEP_RMDIR ? S_ISDIR(stamp.mode)
                                       : mark_at(step, parent, name) == step->facts.old_mark)
        ledger_note(records, step->path, &stamp);
}
