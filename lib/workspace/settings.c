#include "workspace/settings.h"

#include <fcntl.h>

#include "base/dirs.h"
#include "chain/walls.h"
#include "workspace/places.h"
#include "workspace/settings_copier.h"

static void (*const copiers[])(struct copier *copier) = {
    [SETTINGS_GIT] = copy_git_settings,      [SETTINGS_PIP] = copy_pip_settings,
    [SETTINGS_NPM] = copy_npm_settings,      [SETTINGS_CARGO] = copy_cargo_settings,
    [SETTINGS_GO] = copy_go_settings,        [SETTINGS_MISE] = copy_mise_settings,
    [SETTINGS_UV] = copy_uv_settings,        [SETTINGS_CLAUDE] = start_claude_settings,
    [SETTINGS_CODEX] = start_codex_settings,
};

int settings_copy(struct plan *plan, struct strlist *harmless, struct error *error)
{
    unsigned tools = 0;
    plan_each (rule, plan, KEY_SETTINGS)
        tools |= 1U << rule->number;
    if (tools == 0)
        return 0;
    const char *scratch = places_scratch(plan, error);
    if (scratch == NULL)
        return -1;
    AUTO_CLOSE int directory = open(scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_errno(error, "cannot open %s", scratch);
    /* A policy that names its scratch need not have a workspace. */
    struct error ignored;
    places_project(plan, &ignored);
    AUTO_FREE char *home = dirs_home();
    struct copier copier = {plan, scratch, directory, home ? home : "", harmless, error};
    for (size_t i = 0; i < COUNT_OF(copiers) && !copier.failed; i++) {
        if (tools & 1U << i)
            copiers[i](&copier);
    }
    if (note_has(NOTE_MAVEN))
        copier_store(&copier, ".m2/settings.xml", note_get_bytes(NOTE_MAVEN));
    return copier.failed ? -1 : 0;
}

/* A copier that has failed reads on, and stores nothing. */
static void read_only(struct plan *plan, enum settings tool, struct strlist *files,
                      struct text *bundles)
{
    struct error ignored;
    AUTO_FREE char *home = dirs_home();
    copiers[tool](&(struct copier){.plan = plan,
                                   .scratch = plan->places.scratch ?: "/nonexistent",
                                   .directory = -1,
                                   .home = home ? home : "",
                                   .error = &ignored,
                                   .failed = true,
                                   .files = files,
                                   .bundles = bundles});
}

void settings_find_tokens(struct plan *plan, token_list *tokens)
{
    static const struct token_tool *const tools[COUNT_OF(copiers)] = {
        [SETTINGS_PIP] = &token_pip, [SETTINGS_NPM] = &token_npm, [SETTINGS_UV] = &token_uv};
    plan_each (rule, plan, KEY_SETTINGS) {
        AUTO_STRLIST struct strlist files = {0};
        if (tools[rule->number] != NULL && plan->places.scratch != NULL)
            read_only(plan, (enum settings)rule->number, &files, NULL);
        for (size_t i = 0; i < files.count; i += 2)
            tokens_find(tools[rule->number], files.items[i], files.items[i + 1], tokens);
    }
}

void settings_read(enum settings tool, struct strlist *texts, struct text *bundles)
{
    AUTO_PLAN struct plan none = {0};
    AUTO_STRLIST struct strlist files = {0};
    read_only(&none, tool, &files, bundles);
    for (size_t i = 1; texts != NULL && i < files.count; i += 2)
        strlist_add(texts, files.items[i]);
}
