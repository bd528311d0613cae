/*
 * The grammar of a `secret` rule. It says where a value is found, and never holds one.
 *
 *     [-]NAME[=file:PATH|=cmd:COMMAND]@HOST[:PORT][,HOST[:PORT]]...[,header=FIELD]
 *     CLIENT
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* The clients whose own settings say what to send, and where. */
#define SECRET_CLIENTS "npm,pypi,crates,go-proxy,maven,github"

enum secret_source {
    SOURCE_VARIABLE,
    SOURCE_FILE,
    SOURCE_COMMAND,
    SOURCE_CLIENT,
};

struct secret_rule {
    char *name;
    enum secret_source source;
    /* The path or the command; else NULL. */
    char *place;
    /* As host_rule_format gives them. */
    struct strlist hosts;
    /* A header that carries it besides Authorization, or NULL. */
    char *header;
    /* It may be missing. */
    bool optional;
};

/* An error never repeats the text, in which somebody may have put the value. */
MUST_CHECK int secret_rule_parse(const char *text, struct secret_rule *rule, struct error *error);
/* The path of its file, with "~/" as the home. The caller frees it. */
char *secret_rule_path(const struct secret_rule *rule);
void secret_rule_free(struct secret_rule *rule);
#define AUTO_SECRET_RULE __attribute__((cleanup(secret_rule_free)))
/* A rule without the text of its command, which may hold a password. The caller frees it. */
char *secret_rule_show(const char *text);
