#include "changes/handover.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/path.h"
#include "policy/expand.h"

int handover_check(const char *changes, struct error *error)
{
    AUTO_FREE char *validator = chain_find("cordon-changes", error);
    if (validator == NULL || changes == NULL)
        return validator ? 0 : -1;
    AUTO_FREE char *directory = path_absolute(changes, error);
    if (directory == NULL)
        return -1;
    path_up(directory);
    if (access(changes, W_OK) < 0 && access(directory, W_OK) < 0)
        return fail_errno(error, "cannot save changes as %s", changes);
    return 0;
}

void handover_words(const struct handover *handover, struct strlist *words)
{
    strlist_add(words, "cordon-changes");
    policy_forward(handover->policy, FOR_CHANGES, words);
    for (size_t i = 0; handover->own != NULL && i < handover->own->count; i++) {
        if (!path_below(handover->own->items[i], handover->workspace))
            continue;
        struct text glob = {0};
        text_add(&glob, "--protect=-");
        glob_add_literal(&glob, handover->own->items[i]);
        strlist_adopt(words, text_take(&glob));
    }
    strlist_adopt(words, str_format("--since=%" PRIu64, handover->since));
    strlist_add(words, "--layer=-");
    if (handover->changes != NULL)
        strlist_adopt(words, str_format("--changes=%s", handover->changes));
    if (handover->apply)
        strlist_add(words, "--apply");
}
