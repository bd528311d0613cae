/* The front's part in a run's secrets: starting the opener, and passing on what the command needs.
 */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/packet.h"
#include "base/program.h"
#include "base/tool.h"
#include "chain/link.h"
#include "chain/walls.h"
#include "gateway/gate.h"
#include "net/secrets.h"

/* The ends that the opener gets. */
struct far_ends {
    int answer;
    int keeper;
    int front;
    int opened;
};

static void close_ends(struct far_ends *ends)
{
    int *const all[] = {&ends->answer, &ends->keeper, &ends->front, &ends->opened};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        cleanup_close(all[i]);
}

static int connect_ends(int *near, int *far, struct error *error)
{
    int ends[2];
    if (packet_pair(ends, false, error) < 0)
        return -1;
    *near = ends[0];
    *far = ends[1];
    return 0;
}

/* It has the caller's environment, which it gives up when it becomes the opener. */
static int execute_finder(const struct gate *gate, const struct far_ends *ends, struct error *error)
{
    AUTO_FREE char *program = program_find("cordon-secrets", error);
    notes_forget();
    helper_hand_plan(gate->plan, FOR_EGRESSCTL);
    note_set(NOTE_SECRETS_TASK, SECRETS_OPEN);
    note_set(NOTE_TRUST, gate->trust.path);
    note_set_fd(NOTE_SECRETS_ANSWER, ends->answer);
    note_set_fd(NOTE_GATEWAY_KEEPER, ends->keeper);
    note_set_fd(NOTE_GATEWAY_FRONT, ends->front);
    note_set_fd(NOTE_OPENED, ends->opened);
    note_set_fd(NOTE_TALLY, gate->tally);
    if (program == NULL || tool_hand_on(error) < 0)
        return -1;
    execv(program, (char *[]){"cordon-secrets", NULL});
    return fail_errno(error, "cannot start %s", program);
}

static int launch(struct gate *gate, struct strlist *answer, struct error *error)
{
    __attribute__((cleanup(close_ends))) struct far_ends ends = {-1, -1, -1, -1};
    AUTO_FREE char *parent = dirs_runtime("trust", error);
    if (parent == NULL || run_directory_make(parent, &gate->trust, error) < 0 ||
        (ends.answer = secrets_answer_open(error)) < 0 ||
        connect_ends(&gate->to_opener, &ends.keeper, error) < 0 ||
        connect_ends(&gate->opener_orders, &ends.front, error) < 0 ||
        connect_ends(&gate->opened, &ends.opened, error) < 0)
        return -1;
    gate->tally = memfd_create("tally", MFD_CLOEXEC);
    const pid_t pid =
        gate->tally < 0 || ftruncate(gate->tally, sizeof(struct tally)) < 0 ? -1 : fork();
    if (pid == 0) {
        execute_finder(gate, &ends, error);
        _exit(refuse(error));
    }
    if (pid < 0 || (gate->opener = (int)syscall(SYS_pidfd_open, pid, 0)) < 0)
        return fail_errno(error, "cannot start the opener");
    close(fd_take(&ends.front));
    /* If it is not, it has said why. */
    if (talk_receive(gate->opener_orders, NULL).kind != TALK_READY)
        return fail(error, "%s", "");
    secrets_answer_read(ends.answer, answer);
    return 0;
}

/* The old value goes from this process's memory too, of which the keeper gets a copy. */
static void replace_variable(const char *entry, bool appends)
{
    AUTO_FREE char *name = str_copy_n(entry, strcspn(entry, "="));
    const char *given = entry + strlen(name) + 1;
    char *old = getenv(name);
    AUTO_FREE char *value = appends && old ? str_format("%s %s", old, given) : str_copy(given);
    if (old != NULL && !str_equal(old, value))
        explicit_bzero(old, strlen(old));
    variable_set(name, value);
}

static void announce(const struct gate *gate, const struct strlist *answer)
{
    static const struct {
        const char *kind;
        const char *note;
        bool is_variable;
    } records[] = {
        {SECRETS_MASK, NULL, true},
        {SECRETS_SET, NOTE_GATE_VARIABLES, true},
        {SECRETS_APPEND, NOTE_GATE_ADDITIONS, true},
        {SECRETS_HIDE, NOTE_SECRET_FILES},
        {SECRETS_SERVED, NOTE_SERVED},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        AUTO_STRLIST struct strlist texts = {0};
        secrets_select(answer, records[i].kind, &texts);
        for (size_t j = 0; records[i].is_variable && j < texts.count; j++)
            replace_variable(texts.items[j], str_equal(records[i].kind, SECRETS_APPEND));
        if (records[i].note != NULL)
            note_set_list(records[i].note, &texts);
    }
    AUTO_STRLIST struct strlist maven = {0};
    secrets_select(answer, SECRETS_MAVEN, &maven);
    note_set(NOTE_MAVEN, maven.count ? maven.items[0] : NULL);
    note_set(NOTE_TRUST, gate->trust.path);
}

static int check_pushes(const struct gate *gate, struct error *error)
{
    const struct rule *push = plan_last(gate->plan, KEY_PUSH);
    if (push != NULL && plan_number(gate->plan, KEY_SSH_AGENT, false))
        error_set(error,
                  "a push over ssh cannot be read; use HTTPS and --secret, without --ssh-agent");
    else if (push != NULL && gate->openable.count == 0)
        error_set(error, "no host's pushes would be read; give git's host a secret or a path rule");
    else
        return 0;
    return fail_at(push, error);
}

int gate_start_opener(struct gate *gate, struct error *error)
{
    AUTO_STRLIST struct strlist answer = {0};
    net_rules_openable(&gate->settings.rules, &gate->openable);
    if (gate->openable.count == 0 && plan_last(gate->plan, KEY_SECRET) == NULL)
        return check_pushes(gate, error);
    if (launch(gate, &answer, error) < 0)
        return -1;
    announce(gate, &answer);
    secrets_select(&answer, SECRETS_BINDING, &gate->bindings);
    if (net_settings_bind(&gate->settings, gate->plan, &gate->bindings, error) < 0)
        return -1;
    net_rules_openable(&gate->settings.rules, &gate->openable);
    return check_pushes(gate, error);
}

/* The gateway cannot see a 401 inside TLS, but a short answer where a token was withheld is one. */
void gate_name_tokens(const struct gate *gate)
{
    AUTO_STRLIST struct strlist bindings = {0};
    struct error error;
    if (secrets_bindings(gate->plan, SECRETS_SURVEY, &bindings, &error) < 0)
        return;
    vec_each (binding, &bindings) {
        struct host_rule host;
        char *rest = *binding;
        const char *client = strsep(&rest, "@");
        if (rest == NULL || host_rule_parse(rest, &host, &error) < 0 ||
            !strlist_has(&gate->curt_hosts, host.name))
            continue;
        report("%s did not get your token, which stays outside; `cordon --secret %s` lends it",
               host.name, client);
        return;
    }
}
