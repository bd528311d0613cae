#include "trace/denials.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/program.h"

enum {
    MOST_KEPT = 10000,
    MOST_LISTED = 20,
    WIDEST_SUBJECT = 48
};

struct denial {
    /* "ACTION SUBJECT". */
    char *name;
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

void denials_list(const struct denials *denials, bool failed, struct text *out)
{
    const size_t real = denials_count(denials);
    const size_t probes = denials->table.records.count - real;
    const bool show_probes = real == 0 && failed && probes > 0;
    /* The last ones, since what ends a command comes last. */
    size_t skip = MAX(show_probes ? probes : real, MOST_LISTED) - MOST_LISTED;
    const uint64_t unlisted = skip + denials->dropped;
    denial_list shown = {0};
    vec_each (record, &denials->table.records) {
        const struct denial *denial = *record;
        if (denial->ruling.harmless != show_probes)
            continue;
        if (skip > 0)
            skip--;
        else
            vec_push(&shown, denial);
    }

    text_addf(out, "%s: ", program_name());
    if (show_probes)
        text_add(out, "nothing was denied but what programs usually do without");
    else
        text_add(out, real ? "denied" : "nothing was denied");
    if (probes > 0 && !show_probes)
        text_addf(out, ", leaving out %zu harmless probe%s", probes, plural(probes));
    text_add(out, shown.count ? ":\n" : "\n");
    list_rows(&shown, out);
    if (unlisted > 0)
        text_addf(out, "        and %" PRIu64 " more; --events records the first %d\n", unlisted,
                  MOST_KEPT);

    AUTO_TEXT struct text lines = {0};
    list_section(&shown, "files", &lines);
    list_section(&shown, "network", &lines);
    list_section(&shown, "syscalls", &lines);
    if (lines.length > 0)
        text_addf(out, "%s: these lines of a policy would allow that:\n%s", program_name(),
                  lines.data);
    free(shown.items);
}

static void release(void *record)
{
    ruling_free(&((struct denial *)record)->ruling);
}

void denials_free(struct denials *denials)
{
    table_free(&denials->table, release);
}
