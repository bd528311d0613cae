/* cordon-gc: list what cordon has stored, and remove what is safe to remove. */
#include <stdio.h>

#include "base/options.h"
#include "base/program.h"
#include "store/inventory.h"
#include "store/size.h"

enum action {
    ACTION_LIST,
    ACTION_SAFE,
    ACTION_ALL,
    ACTION_TOTAL,
    ACTION_SWEEP,
    ACTIONS
};

static const char *const action_names[ACTIONS] = {"list", "safe", "all", "total", "sweep"};

static const struct usage usage = {
    "[list|safe|all|total|sweep]",
    "List what cordon has stored, and remove what is safe to remove.",
    (const struct option_spec[]){{0}},
};

struct sum {
    size_t count;
    uint64_t bytes;
    bool is_larger;
};

static void add(struct sum *sum, const struct item *item)
{
    sum->count++;
    sum->bytes += item->bytes;
    sum->is_larger |= item->is_larger;
}

static char *sum_in_words(struct sum sum)
{
    AUTO_FREE char *size = size_in_words(sum.bytes);
    return str_format("%s%s", sum.is_larger ? ">" : "", size);
}

static bool goes(const struct item *item, enum action action)
{
    const bool only_looks = action == ACTION_LIST || action == ACTION_TOTAL;
    return only_looks ? item->level <= LEVEL_SAFE && !item->in_use : item->removed;
}

static void print_row(const char *title, struct sum stored, struct sum going)
{
    AUTO_FREE char *size = sum_in_words(stored);
    AUTO_FREE char *freed = sum_in_words(going);
    printf("%-22s %6zu %11s %11s\n", title, stored.count, size, freed);
}

static void print_item(const struct item *item, enum action action)
{
    const char *going = action == ACTION_LIST ? "removable" : "removed";
    const char *state = goes(item, action) ? going : item->in_use ? "in use" : "kept";
    AUTO_FREE char *size = sum_in_words((struct sum){1, item->bytes, item->is_larger});
    AUTO_TEXT struct text path = {0};
    text_add_printable(&path, item->path);
    printf("  %-9s %11s  %s\n", state, size, path.data);
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, item->remark, '\n');
    vec_each (line, &lines)
        printf("%25s%s\n", "", *line);
}

static void print_kind(const inventory *items, const struct kind *kind, enum action action)
{
    struct sum stored = {0}, going = {0};
    vec_each (item, items) {
        if (item->kind == kind)
            add(&stored, item);
        if (item->kind == kind && goes(item, action))
            add(&going, item);
    }
    if (stored.count == 0)
        return;
    print_row(kind->title, stored, going);
    if (kind->remark != NULL)
        printf("  %s\n", kind->remark);
    vec_each (item, items) {
        if (item->kind == kind && (item->remark != NULL || item->in_use))
            print_item(item, action);
    }
}

static void print_report(const inventory *items, enum action action)
{
    struct sum stored = {0}, going = {0}, wanted = {0}, unapplied = {0};
    vec_each (item, items) {
        add(&stored, item);
        if (goes(item, action))
            add(&going, item);
        else if (item->level == LEVEL_ALL && !item->in_use)
            add(&wanted, item);
        else if (item->kind->level == LEVEL_NEVER && item->remark != NULL)
            add(&unapplied, item);
    }
    if (action == ACTION_TOTAL) {
        AUTO_FREE char *size = sum_in_words(stored);
        AUTO_FREE char *freed = sum_in_words(going);
        printf("%s, of which cordon --gc would remove %s%s\n", size, freed,
               unapplied.count > 0 ? "; --gc=list shows the unapplied changes" : "");
        return;
    }
    printf("%-22s %6s %11s %11s\n", "KIND", "COUNT", "SIZE",
           action == ACTION_LIST ? "REMOVABLE" : "REMOVED");
    for (const struct kind *kind = kinds; kind->title != NULL; kind++)
        print_kind(items, kind, action);
    print_row("total", stored, going);
    AUTO_FREE char *more = sum_in_words(wanted);
    if (wanted.count > 0 && action != ACTION_ALL)
        printf("cordon --gc=all would also remove %s that commands may use again\n", more);
}

static int parse_action(char *const *operands, enum action *action, struct error *error)
{
    *action = ACTION_SAFE;
    if (operands[0] == NULL)
        return 0;
    if (operands[1] != NULL)
        return fail(error, "give one action; see --help");
    for (*action = 0; *action < ACTIONS; (*action)++) {
        if (str_equal(operands[0], action_names[*action]))
            return 0;
    }
    return fail(error, "'%s' is no action; say list, safe or all", operands[0]);
}

int main(int argc, char **argv)
{
    static inventory items;
    struct error error;
    enum action action;
    if (program_start("cordon-gc", &error) < 0)
        return refuse(&error);
    const int first = options_parse(&usage, argc, argv, NULL, &error);
    if (first == 0)
        return finish_output(0);
    if (first < 0 || parse_action(argv + first, &action, &error) < 0)
        return refuse(&error);

    int result = 0;
    if (action == ACTION_SWEEP) {
        inventory_take(&items, LEVEL_SWEEP);
        result = inventory_remove(&items, LEVEL_SWEEP, &error);
    } else {
        inventory_take(&items, LEVEL_NEVER);
        inventory_measure(&items);
        inventory_find_users(&items);
        if (action == ACTION_SAFE || action == ACTION_ALL)
            result =
                inventory_remove(&items, action == ACTION_ALL ? LEVEL_ALL : LEVEL_SAFE, &error);
        print_report(&items, action);
    }
    inventory_free(&items);
    if (result < 0)
        report("%s", error.text);
    return finish_output(result < 0 ? EXIT_DENIED : 0);
}
