/*
 * `toolchains`: the programs that the caller's PATH selects, and what they need of their own.
 *
 * A directory of PATH that the view lacks would not fail: the next program of the same name would
 * run in its place. So each is granted, and so is the target of each link in it. Of the
 * installation around it only the parts with a known name are, because settings and credentials lie
 * beside them.
 */
#pragma once

#include "base/resolve.h"
#include "base/strlist.h"
#include "plan/plan.h"

/*
 * Adds the real paths to grant, beyond the plan's sorted grants, and adds to the plan the links
 * that lead to them and the variables by which version managers find their files.
 */
void toolchains_find(struct plan *plan, struct strlist *paths);
