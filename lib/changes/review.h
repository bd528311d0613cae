/* Gives every change its refusal, action and conflict. This changes nothing in the workspace. */
#pragma once

#include "changes/host.h"

/*
 * An opaque directory gets a whiteout for each entry that it hides, so that each is judged alone.
 * `layer` is the file that the tree was read from.
 */
MUST_CHECK int review_make(struct change_tree *tree, const struct workspace *workspace, int layer,
                           struct error *error);
/*
 * Leaves out all but what the absolute globs match, and the directories that lead there. With
 * `drops_conflicts`, it leaves out each conflict too, with all below it.
 */
void review_narrow(struct change_tree *tree, const struct workspace *workspace,
                   const struct strlist *globs, bool drops_conflicts);
