/*
 * Process 1's part in the guards, while the command runs.
 *
 * The walls are mounts (covers.h). The warden keeps them up when the host replaces a file, and
 * makes them bearable: it hears of the calls that write (intercept.h), and answers those that aim
 * at a protected path with a stand-in (answer.h), whose changes reach the host as far as they
 * are admitted (standin.h). A name that does not exist has no mount, so a command can get round
 * that by changing a call's path under way. The warden therefore also watches the host's
 * directories (warden_watch.c), and searches for what has turned up (warden_search.c).
 */
#pragma once

#include <poll.h>

#include "base/watch.h"
#include "ns/blame.h"
#include "ns/hints.h"
#include "ns/standin.h"
#include "ns/watcher.h"

enum {
    WARDEN_LONGEST_ANSWER = 32768,
    /* Watches count against a limit that the user's editor shares. */
    WARDEN_MOST_WATCHES = 4096,
};

struct warden {
    /* The owner sets these, and standins.judge.connect. */
    struct view *view;
    /* Where a holder says that a command begins or has ended, or -1. */
    int holder;
    struct hints hints;

    struct standins standins;
    struct blame blame;
    struct watcher watcher;
    int listener;
    int mounts;
    /* For own_proc_answer. */
    int writable_proc;
    /* As warden_must_listen. */
    bool guards_hosts_files;
    /* The command has made a call since it began. */
    bool is_awake;
    /* Covers may have moved with a directory. */
    bool may_have_moved;
    /* In milliseconds of the monotonic clock; 0 is never. */
    uint64_t check_at;
    uint64_t check_pause;
    uint64_t search_at;
    uint64_t search_pause;
    /* The paths whose covers the host has lately taken off, and until when it is trusted there. */
    struct strlist lifted;
    uint64_t lifted_until;
};

/* What a holder sends, as one byte. The answer is a status byte, then lines for the user. */
enum {
    WARDEN_BEGIN = 'b',
    WARDEN_SETTLE = 's'
};

/* Whether the command's calls must be heard: it could write where something is guarded. */
bool warden_must_listen(const struct view *view);
/* Whether it is told of every call that writes. Pure. */
bool warden_hears_writes(const struct plan *plan, const struct guards *guards);
/* In the finished view: lays the covers. Moves the root and working directory, as covers.h says. */
MUST_CHECK int warden_start(struct warden *warden, struct error *error);
/* Takes over what intercept_accept gave, which may be -1. */
void warden_listen(struct warden *warden, int listener);
/* An error in its step means that a guard cannot be kept up, and the command must stop. */
struct part warden_part(struct warden *warden);
/* With the command gone: writes what is admitted, and reports the rest. */
MUST_CHECK int warden_finish(struct warden *warden, struct error *error);

/* Between the warden's own files. */
/* Has a search made within this many milliseconds. */
void warden_want_search(struct warden *warden, uint64_t delay);
/* Watches the host's directories: up to `most` from the surveys, and as many for each pattern. */
void warden_watch(struct warden *warden, size_t most);
/* The command is about to make or replace its own file under the name of a secret. */
void warden_note_own(struct warden *warden, const char *path);
/* Whether the command writes the host's own files at the path. */
bool warden_is_direct(const struct view *view, const char *path);
/* Deals with a call, and gives whether the kernel is to carry it out. */
bool warden_answer(struct warden *warden, const struct write_call *call);
/* Puts back the covers that the host has lifted. */
MUST_CHECK int warden_mend(struct warden *warden, struct error *error);
/* Covers what the guards have found and no cover has. What is below `made` is the command's. */
MUST_CHECK int warden_cover_found(struct warden *warden, const char *made, struct error *error);
/* Finds the guards again first. */
MUST_CHECK int warden_search(struct warden *warden, struct error *error);
