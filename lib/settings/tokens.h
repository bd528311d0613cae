/*
 * Which servers' tokens a copy of settings lacks, to explain a failure. It keeps no token. No I/O.
 */
#pragma once

#include "base/memory.h"

struct token_tool {
    /* The programs that read its settings, with commas. */
    const char *programs;
    /* The variable that points them at a file. */
    const char *variable;
};

extern const struct token_tool token_pip, token_uv, token_npm;

struct token {
    const struct token_tool *tool;
    /* A file, or the name of a variable. */
    char *origin;
    /* Without its port; "" if the setting names none. */
    char *host;
};

typedef VEC(struct token) token_list;

/* The tool that reads a variable. For one that is not known, it has no programs. */
const struct token_tool *token_tool_of(const char *variable);
/* Adds those in the text of a file, or in a variable's value. */
void tokens_find(const struct token_tool *tool, const char *origin, const char *text,
                 token_list *tokens);
void tokens_free(token_list *tokens);
