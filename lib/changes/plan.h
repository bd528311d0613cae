/* Gives every change its refusal, action and conflict. This changes nothing in the workspace. */
#pragma once

#include "changes/host.h"

/*
 * An opaque directory gets a whiteout for each entry that it hides, so that each is judged alone.
 * `layer` is the file that the tree was read from.
 */
MUST_CHECK int plan_make(struct change_tree *tree, const struct workspace *workspace, int layer,
                         struct error *error);
