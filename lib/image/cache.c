#include "image/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_clock.h"
#include "base/path.h"
#include "base/program.h"
#include "base/tool.h"
#include "image/layout.h"
#include "store/catalog.h"

struct job {
    const struct cache_options *options;
    const char *word;
    char *store;
    struct image_name name;
    struct run_directory run;
    /* The new layout, in the run's directory. */
    char *draft;
    /* The stored image, once it is locked. */
    int held;
};

static void job_free(struct job *job)
{
    run_directory_remove(&job->run);
    image_name_free(&job->name);
    cleanup_close(&job->held);
    free(job->store);
    free(job->draft);
}
#define AUTO_JOB __attribute__((cleanup(job_free)))

static int begin_draft(struct job *job, struct error *error)
{
    if (job->draft != NULL)
        return 0;
    if (run_directory_make(job->store, &job->run, error) < 0)
        return -1;
    job->draft = path_join(job->run.path, "image");
    return directory_make(job->run.fd, "image/" LAYOUT_BLOBS, 0700, error);
}

/* This only saves work: without it, two runs make the same image and one of them is dropped. */
static int wait_for_turn(const struct job *job)
{
    AUTO_FREE char *path = path_join(job->store, "locks");
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock byte = {
        .l_type = F_WRLCK,
        .l_start = (off_t)(hash_bytes(job->name.text, strlen(job->name.text)) >> 34),
        .l_len = 1,
    };
    if (fd >= 0 && fcntl(fd, F_SETLK, &byte) < 0 && (errno == EAGAIN || errno == EACCES)) {
        if (job->options->image->show_progress)
            report("waiting for another run that is storing %s", job->word);
        fcntl(fd, F_SETLKW, &byte);
    }
    return fd;
}

/* Gives the draft another name for each of a layout's blobs, so that images share their layers. */
static int link_blobs(const struct job *job, const char *layout, const char *suffix,
                      struct error *error)
{
    AUTO_FREE char *blobs = path_join(layout, LAYOUT_BLOBS);
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, blobs, &names, error) < 0)
        return -1;
    vec_each (name, &names) {
        AUTO_FREE char *from = path_join(blobs, *name);
        AUTO_FREE char *to = str_format("%s/" LAYOUT_BLOBS "/%s%s", job->draft, *name, suffix);
        if (link(from, to) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot link %s", from);
    }
    return 0;
}

static int pull(struct job *job, struct error *error)
{
    const struct cache_options *options = job->options;
    AUTO_IMAGE_NAMES image_names names = {0};
    catalog_list(job->store, &names);
    vec_each (name, &names) {
        AUTO_FREE char *layout = path_join(job->store, name->digits);
        /* What cannot be linked is downloaded. */
        if (name->kind == ORIGIN_REGISTRY)
            (void)link_blobs(job, layout, LAYOUT_SPARE, error);
    }
    AUTO_STRLIST struct strlist words = {0};
    strlist_add(&words, "cordon-pull");
    if (options->plain_http)
        strlist_add(&words, "--plain-http");
    if (options->image->size != 0)
        strlist_adopt(&words, str_format("--size=%" PRIu64, options->image->size));
    vec_each (mirror, &options->mirrors)
        strlist_adopt(&words, str_format("--mirror=%s", *mirror));
    strlist_add(&words, job->name.text);
    strlist_add(&words, job->draft);
    best_effort_hand_on(options->effort);
    const int status = tool_run(&words, -1, error);
    if (status > EXIT_SIGNAL_BASE)
        return fail(error, "cordon-pull was ended by signal %d", status - EXIT_SIGNAL_BASE);
    return status > 0 ? fail(error, "%s", "") : status;
}

static int run_work(const struct job *job, struct work work, const char *source,
                    struct error *error)
{
    char *const sources[] = {(char *)source, NULL};
    work.sources = sources;
    work.title = job->word;
    work.options = job->options->image;
    work.effort = job->options->effort;
    return worker_run(&work, error);
}

static int make_form(const struct job *job, const char *layout, enum image_form form,
                     const char *output, struct error *error)
{
    const struct work work = {.kind = form == IMAGE_EXT4 ? WORK_EXT4 : WORK_DIRECTORY,
                              .output = output,
                              .form = catalog_form(form)};
    return run_work(job, work, layout, error);
}

static int read_digits(struct job *job, struct error *error)
{
    AUTO_FREE char *path = path_join(job->draft, LAYOUT_DIGEST);
    AUTO_TEXT struct text digits = {0};
    if (file_read(AT_FDCWD, path, DIGEST_DIGITS, &digits, error) < 0)
        return -1;
    if (!digest_starts(text_string(&digits)))
        return fail(error, "%s holds no digest", path);
    memcpy(job->name.digits, digits.data, sizeof(job->name.digits));
    return 0;
}

/* The form is made first, so that an image which cannot be unpacked never enters the store. */
static int publish(struct job *job, const enum image_form *form, struct error *error)
{
    if (read_digits(job, error) < 0)
        return -1;
    job->held = catalog_hold(job->store, job->name.digits);
    if (job->held >= 0)
        return 0;
    if (form != NULL && make_form(job, job->draft, *form, job->draft, error) < 0)
        return -1;
    AUTO_FREE char *path = path_join(job->store, job->name.digits);
    AUTO_CLOSE int lock = open(job->draft, O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_SH) == 0 && rename(job->draft, path) == 0)
        job->held = fd_take(&lock);
    else if (errno == ENOTEMPTY || errno == EEXIST)
        job->held = catalog_hold(job->store, job->name.digits);
    return job->held < 0 ? fail_errno(error, "cannot make %s", path) : 0;
}

static int add_form(struct job *job, const char *layout, enum image_form form, struct error *error)
{
    const char *name = catalog_form(form);
    if (faccessat(job->held, name, F_OK, 0) == 0)
        return 0;
    if (begin_draft(job, error) < 0 || make_form(job, layout, form, job->run.path, error) < 0)
        return -1;
    /* Another run may be first, under another of the image's names. Its form may be in use. */
    const int run = job->run.fd;
    if (renameat(run, CATALOG_SETTINGS, job->held, CATALOG_SETTINGS) < 0 ||
        ((form == IMAGE_EXT4 ? linkat(run, name, job->held, name, 0)
                             : renameat(run, name, job->held, name)) < 0 &&
         errno != EEXIST && errno != ENOTEMPTY))
        return fail_errno(error, "cannot make %s/%s", layout, name);
    return 0;
}

static int fill_draft(struct job *job, struct error *error)
{
    const enum origin_kind kind = job->name.kind;
    if (kind == ORIGIN_SAVED || kind == ORIGIN_DIGEST)
        return fail(error, "the image %s is not in the store; cordon --images lists those that are",
                    job->word);
    if (kind == ORIGIN_REGISTRY && job->options->pull == PULL_NEVER)
        return fail(error, "the image %s is not in the store; --pull=missing would pull it",
                    job->word);
    if (begin_draft(job, error) < 0)
        return -1;
    if (kind == ORIGIN_REGISTRY)
        return pull(job, error);
    /* From here on, any change to the source gives it another stamp. */
    file_clock_mark();
    return run_work(job, (struct work){.kind = WORK_FLATTEN, .output = job->draft}, job->word,
                    error);
}

char *cache_get(const struct cache_options *options, const char *word, const enum image_form *form,
                struct error *error)
{
    AUTO_JOB struct job job = {options, word, catalog_path(error), .held = -1};
    if (job.store == NULL || catalog_find(job.store, word, &job.name, error) < 0)
        return NULL;
    AUTO_CLOSE int turn = wait_for_turn(&job);
    catalog_look_up(job.store, &job.name);
    if (!job.name.is_stream && (job.name.kind != ORIGIN_REGISTRY || options->pull != PULL_ALWAYS))
        job.held = catalog_hold(job.store, job.name.digits);
    const bool is_new = job.held < 0;
    if (is_new && (fill_draft(&job, error) < 0 || publish(&job, form, error) < 0))
        return NULL;
    AUTO_FREE char *layout = path_join(job.store, job.name.digits);
    if ((form != NULL && add_form(&job, layout, *form, error) < 0) ||
        (is_new && catalog_record(job.store, &job.name, error) < 0))
        return NULL;
    fd_take(&job.held);
    return str_copy(layout);
}

int cache_save(const struct cache_options *options, const char *base, const char *upper,
               const struct strlist *left_out, const char *word, struct error *error)
{
    AUTO_JOB struct job job = {options, base, catalog_path(error), .held = -1};
    if (job.store == NULL || catalog_saved_name(word, &job.name, error) < 0)
        return -1;
    AUTO_FREE char *layout = cache_get(options, base, NULL, error);
    if (layout == NULL || begin_draft(&job, error) < 0 || link_blobs(&job, layout, "", error) < 0)
        return -1;
    const struct work work = {
        .kind = WORK_SAVE, .output = job.draft, .upper = upper, .left_out = left_out};
    if (run_work(&job, work, layout, error) < 0 || publish(&job, NULL, error) < 0)
        return -1;
    /* Unlike any other image, it could not be made again after a power failure. */
    if (syncfs(job.held) < 0)
        return fail_errno(error, "cannot save %s", word);
    return catalog_record(job.store, &job.name, error);
}
