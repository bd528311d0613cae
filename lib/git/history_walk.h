/*
 * The files that the commits below some tips have. Commits are read newest first and only as far as
 * a question needs, and no object is read twice for one path.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct walk;

/* `tips` has an object's name on each line. `git` must outlive the walk. */
struct walk *walk_new(const char *git, const char *common_dir, const char *tips);
bool walk_is_of(const struct walk *walk, const char *common_dir, const char *tips);
/* Ends the walk's git, and keeps what was read. */
void walk_pause(struct walk *walk);
void walk_free(struct walk *walk);

/* As history_holds. */
MUST_CHECK int walk_holds(struct walk *walk, const char *name, uint32_t mode,
                          const struct text *content, struct error *error);
