/*
 * What a job is to do: records "key=value", each ending in a NUL. A key may repeat.
 *
 *   action=setup  time=NANOSECONDS entropy=HEX [address=IP/PREFIX gateway=IP]
 *   action=put    path=PATH [user=USER] [workspace=]     stream 0 is a tree, as in tree.h
 *                 [link=PATH target=TEXT]...
 *   action=run    arg=WORD... env=NAME=VALUE... umask=N [workdir=PATH] [user=USER]
 *                 [terminal=SIZE] [merge=]               merge: stream 2 goes into stream 1
 *                 [unreadable=]                          reading standard input fails
 *                 [joined=] [file-size=N open-files=N]
 *   action=get    path=PATH [last=] [propose=]           stream 1 is an OCI layer
 *                 [probe=]                               it shows only whether there are changes
 *   action=update path=PATH [user=USER] [applied=]       stream 0 is edits, as in tree.h
 *                 [empty=]                               there are none
 *                 [in-use=]                              commands are running
 *   action=survey path=PATH                              stream 0 is a ledger of what is there
 *   action=whole-trees                                   fails if trees must be plain
 *
 * A tree that is not the workspace is read-only. `last` first ends every other process.
 *
 * What a `joined` command leaves running may go on writing to its streams, unheard. But if it ends
 * by a signal, or after one that asks it to, its session is killed. Its whole group is that
 * session.
 *
 * `applied` says that the host has applied the layer of the last `propose`: it is no change now.
 */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

/* Above what exec takes as arguments and environment with the usual stack limit. */
enum {
    REQUEST_LIMIT = 8 * 1024 * 1024
};

void request_add(struct text *request, const char *key, const char *value);
void request_add_number(struct text *request, const char *key, uint64_t number);

/* The value of the next record with this key, or NULL. */
const char *request_next(struct cursor *records, const char *key);
/* The value of the first one, or NULL. */
const char *request_get(const struct text *request, const char *key);
/* The same as a number; 0 if there is none. */
uint64_t request_number(const struct text *request, const char *key);
