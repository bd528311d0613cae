/*
 * cordon-secrets: reads the values of a policy's secrets, as the user and with the user's
 * environment, and then executes cordon-opener with neither. Only a gate and net/secrets.c start
 * it.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/events.h"
#include "base/file.h"
#include "base/program.h"
#include "base/tool.h"
#include "chain/link.h"
#include "chain/walls.h"
#include "net/secrets.h"
#include "secret/clients.h"
#include "secret/roots.h"
#include "workspace/caller.h"
#include "workspace/settings.h"

enum {
    LARGEST_FILE = 4 << 20
};

/* A file in the directory that a variable names, or else in the home. A missing one is empty. */
static void read_own(const char *variable, const char *otherwise, const char *name,
                     struct text *text)
{
    AUTO_FREE char *home = dirs_home();
    const char *named = variable ? getenv(variable) : NULL;
    AUTO_FREE char *path = named && *named
                               ? str_format("%s%s", named, name)
                               : str_format("%s/%s%s", home ? home : "", otherwise, name);
    struct error missing;
    (void)!file_read(AT_FDCWD, path, LARGEST_FILE, text, &missing);
    text_add(text, "");
}

static void find_logins(struct finding *finding, const char *client)
{
    AUTO_STRLIST struct strlist files = {0};
    AUTO_STRLIST struct strlist more = {0};
    AUTO_TEXT struct text text = {0};
    if (str_equal(client, "npm")) {
        settings_read(SETTINGS_NPM, &files, NULL);
        find_npm_logins(finding, &files);
    } else if (str_equal(client, "pypi")) {
        read_own("NETRC", ".netrc", "", &text);
        settings_read(SETTINGS_PIP, &files, NULL);
        settings_read(SETTINGS_UV, &more, NULL);
        find_pip_logins(finding, &files, text.data);
        find_uv_logins(finding, &more, text.data);
    } else if (str_equal(client, "go-proxy")) {
        read_own("NETRC", ".netrc", "", &text);
        settings_read(SETTINGS_GO, &files, NULL);
        find_go_logins(finding, &files, text.data);
    } else if (str_equal(client, "crates")) {
        settings_read(SETTINGS_CARGO, &files, NULL);
        read_own("CARGO_HOME", ".cargo", "/credentials", &text);
        if (text.length == 0)
            read_own("CARGO_HOME", ".cargo", "/credentials.toml", &text);
        strlist_add(&files, text.data);
        find_cargo_logins(finding, &files);
    } else if (str_equal(client, "maven")) {
        read_own(NULL, ".m2/settings.xml", "", &text);
        find_maven_logins(finding, text.data, text.length);
    } else {
        AUTO_FREE char *search = getenv("PATH") ? str_copy(getenv("PATH")) : NULL;
        caller_leave_workspace();
        find_github_logins(finding);
        variable_set("PATH", search);
    }
}

/* Gives whether there is a value. */
static int find_one(struct finding *finding, const struct rule *rule, struct error *error)
{
    AUTO_SECRET_RULE struct secret_rule secret;
    if (secret_rule_parse(rule->value, &secret, error) < 0)
        return -1;
    int found = 0;
    if (secret.source != SOURCE_CLIENT) {
        found = finding_add_rule(finding, &secret, error);
    } else {
        error_set(&finding->skipped, "your own settings have no credential for it; for a variable "
                                     "or a file, write NAME@HOST or NAME=file:PATH@HOST");
        find_logins(finding, secret.name);
        vec_each (each, &finding->credentials)
            found |= str_equal(each->name, secret.name);
        *error = finding->skipped;
        found = found || secret.optional || finding->is_dry ? found : -1;
    }
    return found < 0 ? fail_prefix(error, "cannot lend %s", secret.name) : found;
}

/* An agent's profile names a key for each of its ways to log in, and is no use without any. */
static int find_those_of(struct finding *finding, const struct plan *plan,
                         const struct source *source, struct error *error)
{
    AUTO_TEXT struct text names = {0};
    bool has_any = false;
    plan_each (rule, plan, KEY_SECRET) {
        const int found = rule->source == source ? find_one(finding, rule, error) : 0;
        if (found < 0)
            return fail_at(rule, error);
        has_any |= found;
        if (rule->source == source && rule_is_built_in(rule))
            text_addf(&names, "%s%.*s", names.length ? " or " : "",
                      (int)strcspn(rule->value + 1, "=@"), rule->value + 1);
    }
    plan_each (rule, plan, KEY_SECRET)
        has_any |= !rule_is_built_in(rule);
    return has_any || names.length == 0 || finding->is_dry
               ? 0
               : fail(error, "%s needs a key; export %s, or give one with --secret", source->name,
                      names.data);
}

/* The user's own rules come first, so that one of them can give a profile's name its source. */
static int find_all(struct finding *finding, const struct plan *plan, struct error *error)
{
    plan_each (rule, plan, KEY_SECRET) {
        if (!rule_is_built_in(rule) && find_one(finding, rule, error) < 0)
            return fail_at(rule, error);
    }
    vec_each (source, &plan->sources) {
        if ((*source)->built_in && find_those_of(finding, plan, *source, error) < 0)
            return -1;
    }
    return 0;
}

static void survey(struct finding *finding)
{
    AUTO_STRLIST struct strlist clients = {0};
    strlist_add_split(&clients, SECRET_CLIENTS, ',');
    vec_each (client, &clients)
        find_logins(finding, *client);
}

static void gather_roots(struct finding *finding)
{
    static const enum settings tools[] = {SETTINGS_NPM, SETTINGS_PIP, SETTINGS_CARGO, SETTINGS_GIT};
    struct text system = {0};
    struct text users = {0};
    bool npm_has_own = false;
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        settings_read(tools[i], NULL, &users);
        npm_has_own |= tools[i] == SETTINGS_NPM && users.length > 0;
    }
    roots_read(&system, &users);
    /* Any cafile, even the system's own, makes npm ignore Node's extra certificates. */
    roots_announce(finding, note_get(NOTE_TRUST),
                   npm_has_own || strstr(text_string(&system), "-----BEGIN") != NULL);
    note_set_bytes(NOTE_SYSTEM_ROOTS, &system);
    note_set_bytes(NOTE_USERS_ROOTS, &users);
}

static int give_answer(const struct finding *finding, struct error *error)
{
    AUTO_CLOSE int fd = note_take_fd(NOTE_SECRETS_ANSWER);
    vec_each (record, &finding->answer) {
        if (write_all(fd, *record, strlen(*record) + 1) < 0)
            return fail_errno(error, "cannot answer");
    }
    return 0;
}

static int become_opener(const struct finding *finding, const struct plan *plan,
                         struct error *error)
{
    AUTO_STRLIST struct strlist fields = {0};
    AUTO_STRLIST struct strlist bindings = {0};
    credentials_write(&finding->credentials, &fields);
    secrets_select(&finding->answer, SECRETS_BINDING, &bindings);
    note_set_list(NOTE_CREDENTIALS, &fields);
    note_set_list(NOTE_BINDINGS, &bindings);
    helper_hand_plan(plan, FOR_EGRESSCTL);
    return tool_execute_bare("cordon-opener", error);
}

int main(void)
{
    static struct plan plan;
    static struct finding finding;
    struct error error;
    prctl(PR_SET_DUMPABLE, 0L);
    if (program_start("egressctl", &error) < 0 || events_open(NULL, &error) < 0 ||
        helper_take_plan(&plan, &error) < 0)
        return refuse(&error);
    const char *task = note_get(NOTE_SECRETS_TASK);
    if (task == NULL) {
        report("only a gate starts cordon-secrets");
        return EXIT_REFUSED;
    }
    finding.is_dry = !str_equal(task, SECRETS_OPEN);
    finding.pushes = plan_last(&plan, KEY_PUSH) != NULL;
    if (str_equal(task, SECRETS_SURVEY))
        survey(&finding);
    else if (find_all(&finding, &plan, &error) < 0)
        return refuse(&error);
    if (!finding.is_dry) {
        finding_mask_variables(&finding);
        gather_roots(&finding);
    }
    if (give_answer(&finding, &error) < 0 ||
        (!finding.is_dry && become_opener(&finding, &plan, &error) < 0))
        return refuse(&error);
    return 0;
}
