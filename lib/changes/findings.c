#include "changes/findings.h"

#include <stdio.h>

#include "base/events.h"
#include "base/program.h"

/* A hostile layer should fill neither the terminal nor the events file. */
enum {
    REPORTED_MOST = 20,
    EVENTS_MOST = 1000
};

struct finding {
    const char *path;
    enum refusal refusal;
    bool conflict;
    enum action action;
};

struct reading {
    void (*take)(const struct finding *finding, struct findings *seen);
    struct findings seen;
};

static void offer(struct reading *reading, const struct finding *finding)
{
    if (finding->refusal != REFUSAL_NONE)
        reading->seen.refusals++;
    else if (finding->conflict)
        reading->seen.conflicts++;
    else if (finding->action != ACTION_NONE)
        reading->seen.changes++;
    else
        return;
    if (reading->take != NULL)
        reading->take(finding, &reading->seen);
}

static int visit(void *context, struct change *change, const char *path, struct error *error)
{
    (void)error;
    offer(context, &(struct finding){path, change->refusal, change->conflict, change->action});
    return 0;
}

static struct findings read_findings(struct change_tree *tree, struct reading reading)
{
    vec_each (stray, &tree->strays)
        offer(&reading, &(struct finding){stray->name, stray->refusal});
    visit(&reading, &tree->root, ".", NULL);
    tree_walk(tree, visit, &reading, NULL);
    return reading.seen;
}

struct findings findings_count(struct change_tree *tree)
{
    return read_findings(tree, (struct reading){0});
}

static void list_one(const struct finding *finding, struct findings *seen)
{
    (void)seen;
    static const char *const actions[] = {
        [ACTION_ADD] = "add", [ACTION_MODIFY] = "modify", [ACTION_DELETE] = "delete"};
    const bool refused = finding->refusal != REFUSAL_NONE;
    AUTO_TEXT struct text path = {0};
    text_add_printable(&path, finding->path);
    printf("%s\t%s%s%s\n",
           refused             ? "refused"
           : finding->conflict ? "conflict"
                               : actions[finding->action],
           text_string(&path), refused ? "\t" : "",
           refused ? refusal_reason(finding->refusal) : "");
}

void findings_list(struct change_tree *tree)
{
    read_findings(tree, (struct reading){list_one});
}

static void report_one(const struct finding *finding, struct findings *seen)
{
    const bool refused = finding->refusal != REFUSAL_NONE;
    const size_t rank = refused ? seen->refusals : seen->conflicts;
    if ((!refused && !finding->conflict) || rank > EVENTS_MOST)
        return;
    if (rank <= REPORTED_MOST && refused)
        report("refused %s: %s", finding->path, refusal_text(finding->refusal));
    else if (rank <= REPORTED_MOST)
        report("conflict at %s: it was also changed outside the sandbox", finding->path);
    struct event event = event_begin("change");
    event_string(&event, "verdict", "deny");
    event_string(&event, "reason", refused ? refusal_reason(finding->refusal) : "conflict");
    event_string(&event, "path", finding->path);
    event_end(&event);
}

void findings_report(struct change_tree *tree)
{
    const struct findings seen = read_findings(tree, (struct reading){report_one});
    if (seen.refusals > REPORTED_MOST || seen.conflicts > REPORTED_MOST)
        report("there are more, %zu in all, which --list shows", seen.refusals + seen.conflicts);
}
