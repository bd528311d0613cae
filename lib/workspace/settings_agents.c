/*
 * The first settings of an agent that runs inside. None of the user's own are copied, since those
 * hold logins and run hooks, and from then on the files are the agent's.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "chain/walls.h"
#include "workspace/settings_copier.h"

static void store_first(struct copier *copier, const char *to, const char *contents)
{
    AUTO_TEXT struct text text = {0};
    text_add(&text, contents);
    if (faccessat(copier->directory, to, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        copier_store(copier, to, &text);
}

/*
 * Its first steps would try a host for logins, and give up without it. It would also advise against
 * using the key's variable, unless the end of that is on its list.
 */
void start_claude_settings(struct copier *copier)
{
    enum {
        LISTED_LENGTH = 20
    };
    AUTO_STRLIST struct strlist variables = {0};
    note_get_list(NOTE_GATE_VARIABLES, &variables);
    AUTO_TEXT struct text json = {0};
    json_begin_object(&json, NULL);
    json_add_bool(&json, "hasCompletedOnboarding", true);
    json_begin_object(&json, "customApiKeyResponses");
    json_begin_array(&json, "approved");
    vec_each (variable, &variables) {
        const char *placeholder = str_after(*variable, "ANTHROPIC_API_KEY=");
        if (placeholder != NULL && strlen(placeholder) >= LISTED_LENGTH)
            json_add_string(&json, NULL, placeholder + strlen(placeholder) - LISTED_LENGTH);
    }
    json_end_array(&json);
    json_end_object(&json);
    json_end_object(&json);
    store_first(copier, "agents/claude/.claude.json", json.data);
}

void start_codex_settings(struct copier *copier)
{
    store_first(copier, "agents/codex/config.toml",
                "# Codex's own sandbox cannot start inside cordon's.\n"
                "sandbox_mode = \"danger-full-access\"\n"
                "check_for_update_on_startup = false\n"
                "allow_login_shell = false\n"
                "analytics.enabled = false\n"
                "# The built-in provider wants a login, where this one takes the key's variable.\n"
                "model_provider = \"cordon\"\n\n"
                "[model_providers.cordon]\n"
                "name = \"OpenAI\"\n"
                "base_url = \"https://api.openai.com/v1\"\n"
                "env_key = \"OPENAI_API_KEY\"\n");
}
