/* A journal is a byte for may_finish, then for each step its facts and three counted strings. */
#include "changes/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "changes/stores.h"

#define LARGEST_JOURNAL ((size_t)1 << 31)

static void add_string(struct text *journal, const char *bytes, size_t length)
{
    text_add_n(journal, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
    text_add_n(journal, bytes, length);
}

static char *mark_of(const struct record *record)
{
    const char *path = record->directory.path, *name = path_base(path);
    return str_format("%.*s" MARK_PREFIX "%s", (int)(name - path), path, name);
}

static void forget(const struct record *record)
{
    AUTO_FREE char *mark = mark_of(record);
    unlinkat(record->directory.fd, RECORD_JOURNAL, 0);
    unlink(mark);
}

static int write_journal(const struct transaction *transaction, struct error *error)
{
    AUTO_TEXT struct text journal = {0};
    text_add_n(&journal, &(char){transaction->may_finish}, 1);
    vec_each (step, transaction->steps) {
        text_add_n(&journal, &step->facts, sizeof(step->facts));
        add_string(&journal, step->path, strlen(step->path));
        add_string(&journal, text_string(&step->old_text), step->old_text.length);
        add_string(&journal, text_string(&step->new_text), step->new_text.length);
    }
    AUTO_FREE char *mark = mark_of(transaction->record);
    if (symlink(transaction->workspace, mark) < 0)
        return fail_errno(error, "cannot make %s", mark);
    return file_replace(transaction->record->directory.fd, RECORD_JOURNAL, journal.data,
                        journal.length, error);
}

static void take_string(struct cursor *cursor, struct text *text)
{
    uint32_t length = 0;
    const uint8_t *count = cursor_take(cursor, sizeof(length));
    if (count != NULL)
        memcpy(&length, count, sizeof(length));
    const uint8_t *bytes = cursor_take(cursor, length);
    if (bytes != NULL && length > 0)
        text_add_n(text, bytes, length);
}

static int read_journal(int directory, bool *may_finish, apply_steps *steps, struct error *error)
{
    AUTO_TEXT struct text journal = {0};
    if (file_read(directory, RECORD_JOURNAL, LARGEST_JOURNAL, &journal, error) < 0)
        return -1;
    struct cursor cursor = cursor_over(journal.data, journal.length);
    *may_finish = cursor_le(&cursor, 1) != 0;
    while (cursor.left > 0 && !cursor.overrun) {
        struct apply_step step = {0};
        struct text path = {0};
        const uint8_t *facts = cursor_take(&cursor, sizeof(step.facts));
        if (facts != NULL)
            memcpy(&step.facts, facts, sizeof(step.facts));
        take_string(&cursor, &path);
        take_string(&cursor, &step.old_text);
        take_string(&cursor, &step.new_text);
        step.path = text_take(&path);
        vec_push(steps, step);
    }
    return cursor.overrun ? fail(error, "its journal is damaged") : 0;
}

/* So that applying the changes again does not take the undoing for the host's work. */
static void refresh_baseline(const struct transaction *transaction, size_t count)
{
    struct error ignored;
    AUTO_TEXT struct text records = {0};
    vec_each (step, transaction->steps) {
        if ((size_t)(step - transaction->steps->items) < count || step->facts.kind == STEP_RMDIR)
            step_note_restored(transaction->stepper, step, &records);
    }
    AUTO_CLOSE int fd = openat(transaction->record->directory.fd, RECORD_BASELINE,
                               O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    (void)!ledger_append(fd, &records, &ignored);
}

/* Takes back the first `count` steps. */
static int undo(const struct transaction *transaction, size_t count, struct error *error)
{
    int result = 0;
    for (size_t i = count; i-- > 0;) {
        const struct apply_step *step = &transaction->steps->items[i];
        if (step_undo(transaction->stepper, step) < 0 && result == 0)
            result = fail_errno(error, "cannot put %.500s back", step->path);
    }
    if (result < 0)
        return fail_advise(error, "%s is half changed, until the next run there puts that right",
                           transaction->workspace);
    refresh_baseline(transaction, count);
    forget(transaction->record);
    if (transaction->stepper->left > 0)
        report("warning: %zu files that were changed while they were applied stay as they are",
               transaction->stepper->left);
    return 0;
}

static enum journal_end carry_out(struct transaction *transaction, struct error *error)
{
    const apply_steps *steps = transaction->steps;
    int result = 0;
    size_t count = 0;
    while (result == 0 && count < steps->count) {
        transaction->obstacle = &steps->items[count++];
        result = step_take(transaction->stepper, transaction->obstacle);
    }
    if (result == 0) {
        forget(transaction->record);
        return JOURNAL_DONE;
    }
    const struct apply_step *last = transaction->obstacle;
    if (result > 0)
        error_set(error, "%.500s was also changed outside the sandbox", last->path);
    else if (errno == EWOULDBLOCK)
        error_set(error, "cannot write %.500s: another git holds %.500s.lock", last->path,
                  last->path);
    else
        error_set_errno(error, "cannot write %.500s", last->path);
    if (undo(transaction, transaction->stepper->resumes ? steps->count : count, error) < 0)
        return JOURNAL_STUCK;
    return result > 0 ? JOURNAL_CONFLICT : JOURNAL_UNDONE;
}

enum journal_end journal_run(struct transaction *transaction, struct error *error)
{
    if (write_journal(transaction, error) == 0)
        return carry_out(transaction, error);
    forget(transaction->record);
    return JOURNAL_UNDONE;
}

static int recover(const char *workspace, struct record *record, bool is_own, struct error *error)
{
    AUTO_APPLY_STEPS apply_steps steps = {0};
    struct transaction transaction = {record, workspace, .steps = &steps};
    if (read_journal(record->directory.fd, &transaction.may_finish, &steps, error) < 0) {
        if (error->code != ENOENT)
            return fail_prefix(error, "%s", record->directory.path);
        forget(record);
        return 0;
    }
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    AUTO_CLOSE int top = open(workspace, flags);
    AUTO_CLOSE int stage = openat(record->directory.fd, RECORD_STAGE, flags);
    /* Without a stage, the workspace has been made anew since. */
    if (top < 0 || stage < 0) {
        forget(record);
        return 0;
    }
    AUTO_STEPPER struct stepper stepper = {top, stage, true};
    transaction.stepper = &stepper;
    const enum journal_end end = transaction.may_finish && !is_own ? carry_out(&transaction, error)
                                 : undo(&transaction, steps.count, error) < 0 ? JOURNAL_STUCK
                                                                              : JOURNAL_UNDONE;
    if (end == JOURNAL_STUCK)
        return -1;
    report("a run was killed while it applied its changes to %s; %s", workspace,
           end == JOURNAL_DONE ? "all of them are applied now" : "that has been undone");
    if (end == JOURNAL_DONE)
        record_end(record);
    else
        record_remove_stage(record);
    return 0;
}

int journals_recover(const char *workspace, const struct record *own, struct error *error)
{
    AUTO_STRLIST struct strlist marks = {0};
    stores_list(MARK_PREFIX, &marks);
    vec_each (mark, &marks) {
        char target[PATH_MAX] = "";
        if (readlink(*mark, target, sizeof(target) - 1) < 0 || !str_equal(target, workspace))
            continue;
        const char *name = path_base(*mark);
        struct record record = record_blank(NULL, 0);
        record.directory.path =
            str_format("%.*s%s", (int)(name - *mark), *mark, str_after(name, MARK_PREFIX));
        record.directory.fd = open(record.directory.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        const bool is_own =
            own->directory.path != NULL && str_equal(own->directory.path, record.directory.path);
        const int result = record.directory.fd < 0 ? 0 : recover(workspace, &record, is_own, error);
        if (result == 0)
            unlink(*mark);
        record_release(&record);
        if (result < 0)
            return -1;
    }
    return 0;
}
