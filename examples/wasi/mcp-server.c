/*
 * An MCP server on standard input and output, with one tool: lint a file. It checks no paths of its
 * own, so what a client can make it read is what wasiwrap was told to grant.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jsmn.h>

#include "rules.h"

/* The request in hand. */
static char *line;
static jsmntok_t tokens[1024];
static const jsmntok_t *tokens_end;

static int is(const jsmntok_t *token, const char *word)
{
    return token != NULL && (size_t)(token->end - token->start) == strlen(word) &&
           memcmp(line + token->start, word, strlen(word)) == 0;
}

static const jsmntok_t *member(const jsmntok_t *object, const char *name)
{
    if (object == NULL || object->type != JSMN_OBJECT)
        return NULL;
    for (const jsmntok_t *key = object + 1; key + 1 < tokens_end && key->start < object->end;) {
        const jsmntok_t *value = key + 1;
        if (is(key, name))
            return value;
        for (key = value + 1; key < tokens_end && key->start < value->end;)
            key++;
    }
    return NULL;
}

/* A JSON string's value, or NULL if it has an escape that no file name needs. */
static char *path_of(const jsmntok_t *token)
{
    if (token == NULL || token->type != JSMN_STRING)
        return NULL;
    char *path = calloc(1, (size_t)(token->end - token->start) + 1);
    for (int i = token->start, length = 0; path != NULL && i < token->end; i++) {
        if (line[i] == '\\' && strchr("\"\\/", line[++i]) == NULL) {
            free(path);
            return NULL;
        }
        path[length++] = line[i];
    }
    return path;
}

static void print_error(int code, const char *message)
{
    printf("\"error\":{\"code\":%d,\"message\":\"%s\"}", code, message);
}

static void call_tool(const jsmntok_t *params)
{
    char *path = path_of(member(member(params, "arguments"), "path"));
    if (path == NULL || !is(member(params, "name"), "lint")) {
        print_error(-32602, "the one tool is lint, and it takes a path");
        free(path);
        return;
    }
    struct findings found = {0};
    const char *failure = lint_file(path, &found) < 0 ? strerror(errno) : NULL;
    printf("\"result\":{\"isError\":%s,\"content\":[{\"type\":\"text\",\"text\":\"%s",
           failure ? "true" : "false", failure ? failure : "");
    for (size_t i = 0; i < found.count; i++)
        printf("%sline %u: %s: %s", i ? "\\n" : "", found.items[i].line,
               severity_name(&found.items[i]), found.items[i].message);
    printf("\"}]}");
    free(found.items);
    free(path);
}

static void answer(const jsmntok_t *id, const jsmntok_t *method)
{
    int quoted = id->type == JSMN_STRING;
    printf("{\"jsonrpc\":\"2.0\",\"id\":%.*s,", id->end - id->start + 2 * quoted,
           line + id->start - quoted);
    if (is(method, "initialize"))
        printf("\"result\":{\"protocolVersion\":\"2025-06-18\",\"capabilities\":{\"tools\":{}},"
               "\"serverInfo\":{\"name\":\"lint\",\"version\":\"1\"}}");
    else if (is(method, "ping"))
        printf("\"result\":{}");
    else if (is(method, "tools/list"))
        printf("\"result\":{\"tools\":[{\"name\":\"lint\",\"description\":\"Finds unsafe calls in a"
               " C file\",\"inputSchema\":{\"type\":\"object\",\"required\":[\"path\"],"
               "\"properties\":{\"path\":{\"type\":\"string\"}}}}]}");
    else if (is(method, "tools/call"))
        call_tool(member(tokens, "params"));
    else
        print_error(-32601, "no such method");
    printf("}\n");
}

int main(void)
{
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, stdin)) > 0; fflush(stdout)) {
        jsmn_parser parser;
        jsmn_init(&parser);
        int count =
            jsmn_parse(&parser, line, (size_t)length, tokens, sizeof(tokens) / sizeof(*tokens));
        if (count < 1) {
            printf("{\"jsonrpc\":\"2.0\",\"id\":null,");
            print_error(-32700, "that is not JSON");
            printf("}\n");
            continue;
        }
        tokens_end = tokens + count;
        /* A notification has no id, and gets no answer. */
        if (member(tokens, "id") != NULL && member(tokens, "method") != NULL)
            answer(member(tokens, "id"), member(tokens, "method"));
    }
    return 0;
}
