/* The two allowlists behind git_settings.h, one setting at a time. Does no I/O. */
#pragma once

#include "git/config.h"
#include "settings/git.h"

/*
 * Whether a command may see the setting. If so, `shown` is a copy whose subsection and value, which
 * are without credentials, belong to it until git_shown_free.
 */
bool git_setting_show(const struct git_entry *entry, struct git_entry *shown);
void git_shown_free(struct git_entry *shown);
#define AUTO_GIT_SHOWN __attribute__((cleanup(git_shown_free)))
/* Such a setting does not show: the filter's program may be missing inside, and git would go on. */
bool git_setting_makes_a_filter_optional(const struct git_config *config,
                                         const struct git_entry *entry);

/* What the rules need to know of the file that a change is for. */
struct git_target {
    const struct git_merge *merge;
    /* The setting is of a remote that the host has no address for. */
    bool is_new_remote;
};

/* Whether the key is among those that a command may change, to some value and at some time. */
bool git_setting_is_plain(const struct git_entry *entry);
bool git_setting_may_be_set(const struct git_entry *entry, const struct git_target *target);
bool git_setting_may_be_unset(const struct git_entry *entry, const struct git_target *target);
/* Whether a command may give a remote, a branch or a submodule this name. */
bool git_subsection_is_plain(const struct git_entry *entry);

/* `sections` and `keys` are lists such as "a,b". "a.*" is a with a subsection; a key "*" is any. */
bool git_setting_is_among(const struct git_entry *entry, const char *sections, const char *keys);
