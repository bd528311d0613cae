#include "otel/exporter.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "base/watch.h"

enum {
    /* Enough for a collector nearby, in case the container or the job ends with this process. */
    PATIENCE_MS = 50
};

/* It keeps none of the caller's descriptors, or a pipeline would wait for it. */
static int become_sender(char *path, const struct exporter *exporter)
{
    struct error error;
    setsid();
    if (dup2(exporter->span, STDIN_FILENO) < 0 || dup2(exporter->messages[1], STDOUT_FILENO) < 0 ||
        dup2(exporter->messages[1], STDERR_FILENO) < 0)
        return EXIT_REFUSED;
    /* Root may have named another user's certificate. */
    if (privilege_keep_only(CAP_TO_MASK(CAP_DAC_READ_SEARCH), &error) < 0 ||
        descriptors_seal(NULL, 0, &error) < 0 ||
        child_restore_signals(exporter->command, &error) < 0)
        return refuse(&error);
    execve(path, (char *[]){path, NULL}, exporter->environment);
    error_set_errno(&error, "cannot execute %s", path);
    return refuse(&error);
}

static int start_sender(void *context, struct error *error)
{
    const struct exporter *exporter = context;
    AUTO_FREE char *path = program_find(EXPORTER_PROGRAM, error);
    if (path == NULL)
        return -1;
    if (lseek(exporter->span, 0, SEEK_SET) < 0)
        return fail_errno(error, "cannot hand it to %s", EXPORTER_PROGRAM);
    const pid_t pid = fork();
    if (pid == 0)
        _exit(become_sender(path, exporter));
    return pid < 0 ? fail_errno(error, "cannot start %s", EXPORTER_PROGRAM) : 0;
}

int exporter_open(struct exporter *exporter, char *const *environment, const struct child *command,
                  struct error *error)
{
    *exporter = (struct exporter){
        .environment = environment,
        .command = command,
        .span = memfd_create("span", MFD_CLOEXEC),
    };
    if (exporter->span < 0 || pipe2(exporter->messages, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot prepare to send the span");
    const int result = deputy_start(
        &exporter->starter, (struct deputy_task){.act = start_sender, .context = exporter}, error);
    close(fd_take(&exporter->messages[1]));
    return result;
}

static void note_signal(void *is_asked_to_end, struct caught signal)
{
    const int number = signal.number;
    if (number == SIGTSTP)
        stop_self(number);
    if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
        *(bool *)is_asked_to_end = true;
}

/* Each line arrives in one piece. Gives false when there is no more to wait for. */
static bool pass_on_messages(int messages, bool to_the_end)
{
    char bytes[16 << 10];
    const ssize_t length = read(messages, bytes, sizeof(bytes) - 1);
    if (length <= 0)
        return false;
    bytes[length] = '\0';
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, bytes, '\n');
    vec_each (line, &lines) {
        const char *own = str_after(*line, EXPORTER_PROGRAM ": ");
        const char *message = own ? own : *line;
        const char *warning = str_after(message, "warning: ");
        const bool retries = str_after(message, EXPORTER_WILL_RETRY) != NULL;
        if (retries && to_the_end)
            continue;
        report("warning: %s", warning ? warning : message);
        if (retries)
            return false;
    }
    return true;
}

static void await_sender(const struct exporter *exporter, uint64_t until_ms)
{
    const int messages = exporter->messages[0];
    const bool to_the_end = until_ms == 0;
    AUTO_WATCH struct watch watch = {0};
    watch_add(&watch, messages, POLLIN);
    watch_add(&watch, exporter->command->signals, POLLIN);
    watch_until(&watch, until_ms);
    for (bool is_asked_to_end = false; !is_asked_to_end && (to_the_end || now_ms() < until_ms);) {
        watch_wait(&watch, -1);
        if (watch_ready(&watch, messages, POLLIN) && !pass_on_messages(messages, to_the_end))
            return;
        relay_all(exporter->command->signals, note_signal, &is_asked_to_end);
    }
}

void exporter_send(struct exporter *exporter, const struct text *span, bool to_the_end)
{
    const uint64_t until_ms = to_the_end ? 0 : now_ms() + PATIENCE_MS;
    struct error error;
    const int result = write_all(exporter->span, span->data, span->length) < 0
                           ? fail_errno(&error, "cannot hand it to %s", EXPORTER_PROGRAM)
                           : deputy_ask(&exporter->starter, &error);
    deputy_dismiss(&exporter->starter);
    if (result < 0)
        report("warning: cannot send the span: %s", error.text);
    else
        await_sender(exporter, until_ms);
}
