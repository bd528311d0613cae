#include "changes/record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/events.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"

enum {
    README_MOST = 1 << 20
};

static bool has(const struct record *record, const char *name)
{
    return faccessat(record->directory.fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

void record_release(struct record *record)
{
    cleanup_close(&record->layer);
    cleanup_close(&record->directory.fd);
    free(record->directory.path);
    record->directory = (struct run_directory){.fd = -1};
    record->layer = -1;
    record->kept = false;
}

static int create_here(struct record *record, bool with_layer, struct error *error)
{
    AUTO_FREE char *place = place_path(record->place);
    if (place == NULL)
        return fail(error, "there is no home directory");
    if (directory_make(AT_FDCWD, place, 0700, error) < 0)
        return -1;
    if (!place_is_private(place))
        return fail(error, "cannot use %s: it is not a directory of this user's alone", place);
    if (run_directory_make(place, &record->directory, error) < 0)
        return -1;
    if (!with_layer)
        return 0;
    record->layer = openat(record->directory.fd, RECORD_LAYER, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (record->layer >= 0)
        return 0;
    error_set_errno(error, "cannot write in %s", place);
    record_end(record);
    return -1;
}

int record_create(struct record *record, bool with_layer, struct error *error)
{
    for (; record->place < PLACE_COUNT; record->place++) {
        if (create_here(record, with_layer, error) == 0)
            return 0;
    }
    return fail_prefix(error, "found no place to keep the changes");
}

static char *command_for(const struct record *record, const char *item)
{
    AUTO_FREE char *path = path_join(record->directory.path, item);
    struct text line = {0};
    text_addf(&line, "%s %s ", record->command,
              str_equal(item, RECORD_UPPER) ? "--upper" : "--layer");
    text_add_shell(&line, path);
    return text_take(&line);
}

int record_keep(struct record *record, const char *item, struct error *error)
{
    char stamp[32];
    struct tm now;
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time(NULL)}, &now));
    const char *old = record->directory.path, *name = path_base(old);
    char *path =
        str_format("%.*s" KEPT_PREFIX "%s%s", (int)(name - old), old, stamp, strchr(name, '-'));
    if (rename(old, path) < 0) {
        error_set_errno(error, "cannot make %s", path);
        free(path);
        return -1;
    }
    free(record->directory.path);
    record->directory.path = path;
    record->kept = true;

    /* The changes matter more than this note, so a full disk is no failure here. */
    struct error ignored;
    if (record->command == NULL)
        return 0;
    AUTO_FREE char *command = command_for(record, item);
    AUTO_FREE char *note = str_format("%s\n", command);
    (void)!file_replace(record->directory.fd, "README", note, strlen(note), &ignored);
    return 0;
}

/* Copies what has been written so far to the next place that has room for it. */
static int move_on(struct record *record)
{
    struct error ignored;
    if (ftruncate(record->layer, (off_t)record->size) < 0)
        return -1;
    struct record next = record_blank(record->command, record->size_limit);
    for (next.place = record->place + 1; record_create(&next, true, &ignored) == 0; next.place++) {
        if (file_copy_all(record->layer, next.layer) == 0 &&
            (!record->kept || record_keep(&next, RECORD_LAYER, &ignored) == 0)) {
            next.size = record->size;
            record_end(record);
            *record = next;
            return 0;
        }
        record_end(&next);
    }
    return -1;
}

static int append(struct sink *sink, const void *bytes, size_t length, struct error *error)
{
    struct record *record = (struct record *)sink;
    if (record->size + length > record->size_limit)
        return fail(error, "the changes take more than %" PRIu64 " bytes; see --max-size",
                    record->size_limit);
    while (write_all(record->layer, bytes, length) < 0) {
        error_set_errno(error, "cannot save the changes in %s", record->directory.path);
        if ((errno != ENOSPC && errno != EDQUOT) || move_on(record) < 0)
            return -1;
    }
    record->size += length;
    return 0;
}

struct record record_blank(const char *command, uint64_t size_limit)
{
    return (struct record){
        .sink = {append},
        .directory = {.fd = -1},
        .layer = -1,
        .size_limit = size_limit,
        .command = command,
    };
}

static bool claim(struct record *record, const char *path)
{
    const int fd = run_directory_claim(path);
    if (fd < 0)
        return false;
    record->directory = (struct run_directory){str_copy(path), fd};
    record->kept = true;
    return true;
}

void records_list(struct strlist *paths)
{
    stores_list(KEPT_PREFIX, paths);
}

bool record_resume(struct record *record, const char *source)
{
    AUTO_FREE char *wanted = realpath(source, NULL);
    AUTO_STRLIST struct strlist paths = {0};
    records_list(&paths);
    vec_each (path, &paths) {
        AUTO_FREE char *real = realpath(*path, NULL);
        const char *item = real && wanted ? path_below(wanted, real) : NULL;
        if (item != NULL && str_list_has(RECORD_LAYER "," RECORD_UPPER, ',', item)) {
            const bool claimed = claim(record, *path);
            /* If this run is killed too, the next one must announce the changes again. */
            if (claimed)
                unlinkat(record->directory.fd, RECORD_ANNOUNCED, 0);
            return claimed;
        }
    }
    return false;
}

void record_remove_stage(const struct record *record)
{
    struct error ignored;
    char elsewhere[PATH_MAX] = "";
    /* While there is a journal, the stage holds the workspace's old files. */
    if (has(record, RECORD_JOURNAL))
        return;
    if (readlinkat(record->directory.fd, RECORD_STAGE, elsewhere, sizeof(elsewhere) - 1) > 0 &&
        str_after(path_base(elsewhere), STAGE_PREFIX))
        tree_remove(AT_FDCWD, elsewhere, &ignored);
    tree_remove(record->directory.fd, RECORD_STAGE, &ignored);
}

static void announce(struct record *record, const char *lead, const char *command)
{
    const char *item = has(record, RECORD_UPPER) ? RECORD_UPPER : RECORD_LAYER;
    AUTO_FREE char *path = path_join(record->directory.path, item);
    report("%s kept in %s", lead, path);
    if (*command != '\0')
        report("to apply them, run: %s", command);
    struct event event = event_begin("changes-kept");
    event_string(&event, "path", path);
    event_end(&event);
    mknodat(record->directory.fd, RECORD_ANNOUNCED, S_IFREG | 0600, 0);
    record_release(record);
}

void record_announce_as(struct record *record, const char *lead)
{
    announce(record, lead, "");
}

void record_announce(struct record *record, bool worth_retrying)
{
    if (record->directory.path == NULL)
        return;
    record_remove_stage(record);
    /* The changes may wait here for a long time, so they must survive a crash. */
    if (record->layer >= 0)
        fsync(record->layer);
    fsync(record->directory.fd);
    AUTO_FREE char *command =
        command_for(record, has(record, RECORD_UPPER) ? RECORD_UPPER : RECORD_LAYER);
    announce(record, "the changes are", worth_retrying ? command : "");
}

void record_end(struct record *record)
{
    if (record->directory.path == NULL) {
        record_release(record);
        return;
    }
    struct error ignored;
    record_remove_stage(record);
    /* Renamed first, so that a kill cannot leave half an upper directory that looks whole. */
    renameat(record->directory.fd, RECORD_UPPER, record->directory.fd, RECORD_STAGE);
    unlinkat(record->directory.fd, RECORD_LAYER, 0);
    tree_remove(AT_FDCWD, record->directory.path, &ignored);
    record_release(record);
}

void records_remove_stages(void)
{
    AUTO_STRLIST struct strlist paths = {0};
    records_list(&paths);
    vec_each (path, &paths) {
        struct record record = record_blank(NULL, 0);
        struct stat status;
        AUTO_FREE char *stage = path_join(*path, RECORD_STAGE);
        if (lstat(stage, &status) == 0 && claim(&record, *path))
            record_remove_stage(&record);
        record_release(&record);
    }
}

void records_recover(void)
{
    AUTO_STRLIST struct strlist paths = {0};
    stores_list_unannounced(&paths);
    vec_each (path, &paths) {
        struct record record = record_blank(NULL, 0);
        if (!claim(&record, *path))
            continue;
        if (!has(&record, RECORD_LAYER) && !has(&record, RECORD_UPPER)) {
            record_end(&record);
            continue;
        }
        struct error ignored;
        AUTO_TEXT struct text note = {0};
        const bool noted =
            file_read(record.directory.fd, "README", README_MOST, &note, &ignored) == 0;
        announce(&record,
                 "an earlier run was killed, and nothing of it is applied; its changes are",
                 noted ? str_trim(note.data) : "");
    }
}
