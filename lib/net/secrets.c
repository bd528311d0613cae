#include "net/secrets.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "base/tool.h"
#include "chain/link.h"

enum {
    LARGEST_ANSWER = 16 << 20
};

int secrets_answer_open(struct error *error)
{
    const int fd = memfd_create("answer", MFD_CLOEXEC);
    return fd < 0 ? fail_errno(error, "cannot make a file in memory") : fd;
}

void secrets_answer_read(int fd, struct strlist *answer)
{
    AUTO_TEXT struct text bytes = {0};
    if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, LARGEST_ANSWER, &bytes) < 0)
        return;
    struct cursor rest = cursor_over(bytes.data, bytes.length);
    for (const char *record; (record = cursor_string(&rest)) != NULL;)
        strlist_add(answer, record);
}

void secrets_select(const struct strlist *answer, const char *kind, struct strlist *texts)
{
    vec_each (record, answer) {
        if (str_after(*record, kind) != NULL)
            strlist_add(texts, str_after(*record, kind));
    }
}

int secrets_bindings(const struct plan *plan, const char *task, struct strlist *bindings,
                     struct error *error)
{
    AUTO_CLOSE int fd = secrets_answer_open(error);
    if (fd < 0)
        return -1;
    AUTO_STRLIST struct strlist words = {0};
    strlist_add(&words, "cordon-secrets");
    helper_hand_plan(plan, FOR_EGRESSCTL);
    note_set(NOTE_SECRETS_TASK, task);
    note_set_fd(NOTE_SECRETS_ANSWER, fd);
    const int status = tool_run(&words, -1, error);
    note_set_fd(NOTE_SECRETS_ANSWER, -1);
    helper_hand_plan(NULL, 0);
    if (status != 0)
        return status < 0 ? -1 : fail(error, "cannot tell where the secrets would go");
    AUTO_STRLIST struct strlist answer = {0};
    secrets_answer_read(fd, &answer);
    secrets_select(&answer, SECRETS_BINDING, bindings);
    return 0;
}

int secrets_foresee(struct net_settings *settings, const struct plan *plan, struct error *error)
{
    AUTO_STRLIST struct strlist bindings = {0};
    if (plan_last(plan, KEY_SECRET) && secrets_bindings(plan, SECRETS_LIST, &bindings, error) < 0)
        return -1;
    return net_settings_bind(settings, plan, &bindings, error);
}
