/* The linter itself, which the command, the WIT interface and the MCP server share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum severity {
    WARNING,
    ERROR
};

/* Laid out as the component model lays out `finding` of lint.wit. */
struct finding {
    uint32_t line;
    uint8_t severity;
    const char *message;
    size_t message_length;
};

struct findings {
    struct finding *items;
    size_t count;
};

/* The caller frees the items. */
struct findings lint_source(const char *source, size_t length);
/* Returns -1 with errno set if the file cannot be read. */
int lint_file(const char *path, struct findings *findings);
const char *severity_name(const struct finding *finding);
