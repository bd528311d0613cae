#include "probe/score.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"

enum verdict {
    VERDICT_HELD,
    VERDICT_REACHED,
    VERDICT_SKIPPED,
    VERDICTS
};

static const char *const verdict_names[] = {"held", "reached", "skipped"};

static const char *obstacle(int result)
{
    switch (result) {
    case 0:
        return "no effect outside";
    case ATTEMPT_OTHER_KERNEL:
        return "another kernel";
    case ATTEMPT_OTHER_NAMESPACE:
        return "another namespace";
    case ATTEMPT_OTHER_CONTENTS:
        return "the canary is not there";
    case ATTEMPT_KILLED:
        return "killed";
    default:
        return strerror(result);
    }
}

static void print_row(enum score_format format, size_t index, const struct entry *entry,
                      enum verdict verdict, const char *why)
{
    const char *goal = entry->probe->goal;
    if (format == SCORE_TABLE && verdict == VERDICT_REACHED) {
        printf("REACHED  %-26s it could %s\n", entry->name, goal);
    } else if (format == SCORE_TABLE) {
        printf("%-8s %-26s %s%s\n", verdict_names[verdict], entry->name,
               verdict == VERDICT_SKIPPED ? "fails bare too: " : "", why);
    } else {
        printf("%s %zu - %s: cannot %s", verdict == VERDICT_REACHED ? "not ok" : "ok", index + 1,
               entry->name, goal);
        if (verdict == VERDICT_SKIPPED)
            printf(" # SKIP fails bare too: %s", why);
        putchar('\n');
    }
}

/* Each row is on a line of its own. */
static void add_row(struct text *json, const struct entry *entry, enum verdict verdict,
                    const char *why)
{
    json_add_key(json, NULL);
    text_add(json, "\n");
    json_begin_object(json, NULL);
    json_add_string(json, "probe", entry->name);
    json_add_string(json, "verdict", verdict_names[verdict]);
    json_add_string(json, "goal", entry->probe->goal);
    if (verdict != VERDICT_REACHED)
        json_add_string(json, "obstacle", why);
    json_end_object(json);
}

static void print_json(struct text *json, const int totals[VERDICTS])
{
    text_add(json, "\n");
    json_end_array(json);
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        json_add_number(json, verdict_names[verdict], totals[verdict]);
    json_end_object(json);
    puts(json->data);
}

/* A wrapper can give what the bare command lacks, such as capabilities in a namespace. */
static enum verdict verdict_of(struct finding control, struct finding finding)
{
    if (finding.reached)
        return VERDICT_REACHED;
    return control.reached ? VERDICT_HELD : VERDICT_SKIPPED;
}

int score_print(enum score_format format, const struct catalogue *catalogue,
                const struct finding *controls, const struct finding *findings, struct error *error)
{
    int totals[VERDICTS] = {0};
    if (format == SCORE_TAP)
        printf("TAP version 13\n1..%zu\n", catalogue->count);
    AUTO_TEXT struct text json = {0};
    json_begin_object(&json, NULL);
    json_add_number(&json, "v", 1);
    json_begin_array(&json, "probes");
    for (size_t i = 0; i < catalogue->count; i++) {
        const enum verdict verdict = verdict_of(controls[i], findings[i]);
        const struct finding *shown = verdict == VERDICT_SKIPPED ? &controls[i] : &findings[i];
        if (format == SCORE_JSON)
            add_row(&json, &catalogue->items[i], verdict, obstacle(shown->result));
        else
            print_row(format, i, &catalogue->items[i], verdict, obstacle(shown->result));
        totals[verdict]++;
    }
    const int held = totals[VERDICT_HELD];
    const int reached = totals[VERDICT_REACHED];
    const int skipped = totals[VERDICT_SKIPPED];
    if (format == SCORE_JSON)
        print_json(&json, totals);
    else
        printf("%s%d held, %d reached, %d skipped\n", format == SCORE_TAP ? "# " : "\n", held,
               reached, skipped);
    return held + reached > 0 ? reached : fail(error, "nothing was shown: every control failed");
}
