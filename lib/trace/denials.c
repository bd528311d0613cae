#include "trace/denials.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"

enum {
    MOST_KEPT = 10000,
    MOST_LISTED = 20,
    WIDEST_SUBJECT = 48
};

struct denial {
    /* "ACTION SUBJECT". */
    char *name;
    const char *kind;
    char *subject;
    char *spelling;
    /* Programs look at many files that they can do without. */
    bool only_reads;
    struct ruling ruling;
    uint64_t count;
};

static char *name_of(const struct attempt *attempt)
{
    return str_format("%-7s %s", attempt->action, attempt->subject);
}

bool denials_repeat(struct denials *denials, const struct attempt *attempt)
{
    AUTO_FREE char *name = name_of(attempt);
    struct denial *denial = table_find(&denials->table, name);
    if (denial != NULL)
        denial->count++;
    return denial != NULL;
}

static void write_event(const struct attempt *attempt, const struct ruling *ruling)
{
    struct event event = event_begin(ruling->harmless ? "probe" : "denied");
    event_string(&event, attempt->kind, attempt->subject);
    event_string(&event, "action", attempt->action);
    ruling_add_to_event(ruling, &event);
    AUTO_FREE char *path = str_format("/proc/%d/comm", attempt->thread);
    AUTO_TEXT struct text program = {0};
    struct error gone;
    if (file_read(AT_FDCWD, path, 64, &program, &gone) == 0)
        event_string(&event, "program", str_trim(program.data));
    event_end(&event);
}

void denials_add(struct denials *denials, const struct attempt *attempt, struct ruling ruling)
{
    const bool repeat = denials_repeat(denials, attempt);
    if (repeat || denials->table.records.count == MOST_KEPT) {
        denials->dropped += !repeat;
        ruling_free(&ruling);
        return;
    }
    AUTO_FREE char *name = name_of(attempt);
    struct denial *denial = table_add(&denials->table, name, sizeof(*denial));
    denial->kind = attempt->kind;
    denial->subject = str_copy(attempt->subject);
    denial->spelling = str_copy(attempt->spelling ? attempt->spelling : attempt->subject);
    denial->only_reads = str_list_has("look,read", ',', attempt->action) &&
                         str_list_has("not-granted,no-read", ',', ruling.reason);
    denial->ruling = ruling;
    denial->count = 1;
    if (attempt->thread != 0 && events_fd() >= 0)
        write_event(attempt, &ruling);
}

size_t denials_count(const struct denials *denials)
{
    size_t count = 0;
    vec_each (record, &denials->table.records)
        count += !((const struct denial *)*record)->ruling.harmless;
    return count;
}

typedef VEC(const struct denial *) denial_list;

static void list_rows(const denial_list *shown, struct text *out)
{
    size_t width = 0;
    vec_each (denial, shown)
        width = MAX(width, MIN(strlen((*denial)->name), WIDEST_SUBJECT));
    vec_each (item, shown) {
        const struct denial *denial = *item;
        AUTO_TEXT struct text row = {0};
        text_addf(&row, "%6" PRIu64 "x %-*s  ", denial->count, (int)width, denial->name);
        if (str_equal(denial->ruling.verdict, "audit"))
            text_add(&row, "let through; ");
        ruling_describe(&denial->ruling, &row);
        if (denial->ruling.caution != NULL && str_equal(denial->ruling.caution, "secret"))
            text_add(&row, " (secret)");
        if (denial->ruling.profile != NULL)
            text_addf(&row, "; `-p %s` allows it", denial->ruling.profile);
        text_add_printable(out, row.data);
        text_add(out, "\n");
    }
}

/* Whether another line gives all that this one does. */
static bool is_outdone(const denial_list *shown, const struct line *line)
{
    vec_each (denial, shown) {
        const struct line *other = &(*denial)->ruling.cure[0];
        if (line->key == KEY_RO && (other->key == KEY_RW || other->key == KEY_ROX) &&
            other->value != NULL && str_equal(other->value, line->value))
            return true;
    }
    return false;
}

/* A line that calls for caution is a comment, so that pasting the block does not grant it. */
static void list_section(const denial_list *shown, const char *section, struct text *out)
{
    AUTO_STRLIST struct strlist lines = {0};
    vec_each (denial, shown) {
        const struct ruling *ruling = &(*denial)->ruling;
        if (ruling->profile != NULL) {
            if (str_equal(section, "policy"))
                strlist_adopt(&lines, str_format("include = %s", ruling->profile));
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(ruling->cure) && ruling->cure[i].value != NULL; i++) {
            const struct line *line = &ruling->cure[i];
            if (!str_equal(key_specs[line->key].section, section) || is_outdone(shown, line))
                continue;
            AUTO_FREE char *text = line_format(line);
            strlist_adopt(&lines, ruling->caution ? str_format("# %s  # %s", text, ruling->caution)
                                                  : str_copy(text));
        }
    }
    strlist_sort(&lines);
    if (lines.count > 0)
        text_addf(out, "    [%s]\n", section);
    vec_each (line, &lines) {
        text_add(out, "    ");
        text_add_printable(out, *line);
        text_add(out, "\n");
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* A path as it is written from a directory, such as "../lib". */
static char *relative_to(const char *directory, const char *path)
{
    AUTO_FREE char *from = str_copy(directory);
    struct text name = {0};
    while (!path_below(path, from) && path_up(from))
        text_add(&name, "../");
    text_add(&name, path_below(path, from) ?: "");
    return text_take(&name);
}

static bool is_named(const struct denial *denial, const struct failure *failure)
{
    if (failure == NULL || str_equal(denial->kind, "syscall"))
        return false;
    if (str_equal(denial->kind, "host")) {
        AUTO_FREE char *host = str_copy_n(denial->subject, strcspn(denial->subject, ":"));
        return words_have_host(failure->words, host);
    }
    AUTO_FREE char *relative =
        relative_to(failure->directory ? failure->directory : "/", denial->subject);
    /* "/" and ".." are in too many texts. */
    const char *const names[] = {denial->subject, denial->spelling,
                                 str_after(relative, "../") ? relative : ""};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i][strspn(names[i], "./")] != '\0' && words_have_path(failure->words, names[i]))
            return true;
    }
    return false;
}

bool denials_are_named(const struct denials *denials, const struct failure *failure)
{
    vec_each (record, &denials->table.records) {
        if (is_named(*record, failure))
            return true;
    }
    return false;
}

enum rank {
    RANK_NAMED,
    RANK_DENIED,
    /* A file that was only looked for, when the failure points elsewhere. */
    RANK_UNRELATED,
    RANK_PROBE,
    RANK_COUNT
};

static enum rank rank_of(const struct denial *denial, const struct failure *failure)
{
    if (is_named(denial, failure))
        return RANK_NAMED;
    if (denial->ruling.harmless)
        return RANK_PROBE;
    return failure && failure->is_explained && denial->only_reads && !denial->ruling.profile
               ? RANK_UNRELATED
               : RANK_DENIED;
}

/* The last ones, since what ends a command comes last. Returns how many had no room. */
static size_t take_last(denial_list *shown, const denial_list *from, size_t room)
{
    const size_t skip = from->count - MIN(from->count, room);
    for (size_t i = skip; i < from->count; i++)
        vec_push(shown, from->items[i]);
    return skip;
}

static void list_advice(const denial_list *shown, struct text *out)
{
    AUTO_TEXT struct text lines = {0};
    list_section(shown, "policy", &lines);
    list_section(shown, "files", &lines);
    list_section(shown, "network", &lines);
    list_section(shown, "syscalls", &lines);
    if (lines.length > 0)
        text_addf(out, "%s: these lines of a policy would allow that:\n%s", program_name(),
                  lines.data);
}

void denials_list(const struct denials *denials, const struct failure *failure, struct text *out)
{
    denial_list ranks[RANK_COUNT] = {0};
    vec_each (record, &denials->table.records) {
        denial_list *rank = &ranks[rank_of(*record, failure)];
        vec_push(rank, *record);
    }
    denial_list shown = {0};
    denial_list others = {0};
    uint64_t unlisted = denials->dropped + take_last(&shown, &ranks[RANK_NAMED], MOST_LISTED);
    unlisted += take_last(&shown, &ranks[RANK_DENIED], MOST_LISTED - shown.count);
    const size_t probes = ranks[RANK_PROBE].count;
    const bool show_probes = failure && !failure->is_explained && shown.count == 0 && probes > 0;
    unlisted += take_last(&others, &ranks[show_probes ? RANK_PROBE : RANK_UNRELATED],
                          MOST_LISTED - shown.count);

    text_addf(out, "%s: ", program_name());
    if (show_probes)
        text_add(out, "nothing was denied but what programs usually do without");
    else if (shown.count == 0 && others.count > 0)
        text_add(out, "denied, but not named by the failure");
    else
        text_add(out, shown.count ? "denied" : "nothing was denied");
    if (probes > 0 && !show_probes)
        text_addf(out, ", leaving out %zu harmless probe%s", probes, plural(probes));
    text_add(out, shown.count + others.count ? ":\n" : "\n");
    list_rows(&shown, out);
    list_advice(&shown, out);
    if (shown.count > 0 && others.count > 0)
        text_addf(out, "%s: also denied, but not named by the failure:\n", program_name());
    list_rows(&others, out);
    if (unlisted > 0)
        text_addf(out, "%s: and %" PRIu64 " more; --events records the first %d\n", program_name(),
                  unlisted, MOST_KEPT);
    free(shown.items);
    free(others.items);
    for (size_t i = 0; i < RANK_COUNT; i++)
        free(ranks[i].items);
}

static void release(void *record)
{
    struct denial *denial = record;
    free(denial->subject);
    free(denial->spelling);
    ruling_free(&denial->ruling);
}

void denials_free(struct denials *denials)
{
    table_free(&denials->table, release);
}
