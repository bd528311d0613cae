/*
 * The first settings of an agent that runs inside. None of the user's own are copied, since those
 * hold logins and run hooks, and from then on the files are the agent's.
 */
#include <fcntl.h>
#include <unistd.h>

#include "workspace/settings_copier.h"

static void store_first(struct copier *copier, const char *to, const char *contents)
{
    AUTO_TEXT struct text text = {0};
    text_add(&text, contents);
    if (faccessat(copier->directory, to, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        copier_store(copier, to, &text);
}

/* Its first steps would try a host for logins, and give up without it. */
void start_claude_settings(struct copier *copier)
{
    store_first(copier, "agents/claude/.claude.json", "{\"hasCompletedOnboarding\": true}\n");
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
