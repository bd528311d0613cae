#include "base/effort.h"

#include "base/events.h"
#include "base/notes.h"
#include "base/program.h"

/* Features, each with a comma after it; empty for all. */
#define EXCUSED_NOTE "excused"

void best_effort_allow(struct best_effort *effort, const char *features)
{
    effort->everything |= features == NULL;
    strlist_add_split(&effort->features, features, ',');
}

bool best_effort_allows(const struct best_effort *effort, const char *feature)
{
    return effort->everything || strlist_has(&effort->features, feature);
}

int best_effort_excuse(struct best_effort *effort, const char *feature, struct error *error)
{
    if (!best_effort_allows(effort, feature))
        return fail_advise(error, "--best-effort=%s goes on without it", feature);
    if (strlist_has(&effort->warned, feature))
        return 0;
    strlist_add(&effort->warned, feature);
    report("warning: %s", error->text);
    struct event event = event_begin("unenforced");
    event_string(&event, "feature", feature);
    event_end(&event);
    return 0;
}

void best_effort_hand_on(const struct best_effort *effort)
{
    AUTO_TEXT struct text list = {0};
    vec_each (feature, &effort->features)
        text_addf(&list, "%s,", *feature);
    note_set(EXCUSED_NOTE, effort->everything ? "" : list.data);
}

void best_effort_inherit(struct best_effort *effort)
{
    const char *list = note_get(EXCUSED_NOTE);
    if (list != NULL)
        best_effort_allow(effort, *list ? list : NULL);
}

void best_effort_free(struct best_effort *effort)
{
    strlist_free(&effort->features);
    strlist_free(&effort->warned);
}
