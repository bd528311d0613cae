#include "base/effort.h"

#include "base/events.h"
#include "base/program.h"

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

void best_effort_free(struct best_effort *effort)
{
    strlist_free(&effort->features);
    strlist_free(&effort->warned);
}
