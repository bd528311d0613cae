#include "settings/tokens.h"

#include <stdlib.h>
#include <string.h>

#include "settings/redact.h"

const struct token_tool token_pip = {"pip,pip3", "PIP_CONFIG_FILE"};
const struct token_tool token_uv = {"uv,uvx", "UV_CONFIG_FILE"};
const struct token_tool token_npm = {"npm,npx,pnpm,yarn", "NPM_CONFIG_USERCONFIG"};

const struct token_tool *token_tool_of(const char *variable)
{
    static const struct token_tool go = {"go", ""};
    static const struct token_tool unknown = {"", ""};
    return str_after(variable, "PIP_")                     ? &token_pip
           : str_after(variable, "UV_")                    ? &token_uv
           : strncasecmp(variable, "npm_config_", 11) == 0 ? &token_npm
           : str_after(variable, "GO")                     ? &go
                                                           : &unknown;
}

static void add(const struct token_tool *tool, const char *origin, const char *address,
                token_list *tokens)
{
    const char *mark = strstr(address, "//");
    const char *host = mark ? mark + 2 : "";
    vec_push(tokens, (struct token){tool, str_copy(origin), str_copy_n(host, strcspn(host, ":/"))});
}

static bool is_npm_credential(const char *line)
{
    AUTO_FREE char *key = str_copy_n(line, strcspn(line, "= \t"));
    const char *colon = strrchr(key, ':');
    return str_list_has("_auth,_authToken,_password", ',', colon ? colon + 1 : key);
}

void tokens_find(const struct token_tool *tool, const char *origin, const char *text,
                 token_list *tokens)
{
    AUTO_FREE char *copy = str_copy(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n")) != NULL;) {
        line = str_trim(line);
        if (*line == '#' || *line == ';')
            continue;
        if (is_npm_credential(line)) {
            add(tool, origin, str_after(line, "//") ? line : "", tokens);
            continue;
        }
        for (const char *word; (word = strsep(&line, " \t\"'")) != NULL;) {
            AUTO_TEXT struct text shown = {0};
            redact_index_urls(&shown, word);
            if (!str_equal(text_string(&shown), word))
                add(tool, origin, text_string(&shown), tokens);
        }
    }
}

void tokens_free(token_list *tokens)
{
    vec_each (token, tokens) {
        free(token->origin);
        free(token->host);
    }
    free(tokens->items);
    *tokens = (token_list){0};
}
