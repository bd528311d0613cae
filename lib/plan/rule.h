/* One record of a plan, as a policy or a flag gave it, and where it came from. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "plan/keys.h"

/* A profile or a policy file. */
struct source {
    /* As messages show it: a file's path as given, or "profile NAME". */
    char *name;
    bool built_in;
    /* It is a regular file, which the command must not change; not a pipe. */
    bool is_file;
    /* Of its text. It tells one link whether another had the same source. */
    uint64_t hash;

    /* The rest is for loading. A built-in profile's inode is its place in the table. */
    dev_t device;
    ino_t inode;
    size_t size;
    bool is_loading;
};

struct rule {
    enum key key;
    /* Without quotes, comment or leading "-", and with its variables as they were written. */
    char *value;
    /* The value of a number, size (bytes), time (ms), switch, or the index of a choice. */
    uint64_t number;
    /* A path that began with "-". */
    bool optional;
    /* An unquoted path together with the comment after it, if there was one. */
    char *with_comment;
    /* NULL for a flag. */
    const struct source *source;
    unsigned line;
    /*
     * Once the resolver has used it: the absolute path or glob that it names, with any links still
     * in it. It stays NULL if it is optional and a variable that it needs is unset.
     */
    char *path;
};

bool rule_is_built_in(const struct rule *rule);
/* Puts "FILE:LINE: " or "--flag: " in front of the error. */
void rule_locate(const struct rule *rule, struct error *error);
#define fail_at(rule, error) (rule_locate(rule, error), failed())
