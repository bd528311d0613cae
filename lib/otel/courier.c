#include "otel/courier.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/file.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"

enum {
    /* Enough for a collector nearby, in case the container or the job ends with this process. */
    PATIENCE_MS = 50
};

/* It keeps none of the caller's descriptors, or a pipeline would wait for it. */
static int become_sender(char *path, int span, int messages, char *const *environment,
                         const struct child *command)
{
    struct error error;
    setsid();
    if (dup2(span, STDIN_FILENO) < 0 || dup2(messages, STDOUT_FILENO) < 0 ||
        dup2(messages, STDERR_FILENO) < 0)
        return EXIT_REFUSED;
    if (descriptors_seal(NULL, 0, &error) < 0 || child_restore_signals(command, &error) < 0)
        return refuse(&error);
    execve(path, (char *[]){path, NULL}, environment);
    error_set_errno(&error, "cannot execute %s", path);
    return refuse(&error);
}

/* Gives a pipe with the sender's messages, which ends when it does. */
static int start(const struct text *span, char *const *environment, const struct child *command,
                 struct error *error)
{
    AUTO_FREE char *path = chain_find(COURIER_PROGRAM, error);
    if (path == NULL)
        return -1;
    int ends[2];
    AUTO_CLOSE int body = memfd_create("span", MFD_CLOEXEC);
    if (body < 0 || write_all(body, span->data, span->length) < 0 || lseek(body, 0, SEEK_SET) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot hand it to %s", COURIER_PROGRAM);
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    const pid_t pid = fork();
    if (pid == 0)
        _exit(become_sender(path, body, writing, environment, command));
    return pid < 0 ? fail_errno(error, "cannot start %s", COURIER_PROGRAM) : fd_take(&reading);
}

static bool is_asked_to_end(int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return false;
    const int number = (int)info.ssi_signo;
    if (number == SIGTSTP)
        stop_self(number);
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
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
        const char *own = str_after(*line, COURIER_PROGRAM ": ");
        const char *message = own ? own : *line;
        const char *warning = str_after(message, "warning: ");
        const bool retries = str_after(message, COURIER_WILL_RETRY) != NULL;
        if (retries && to_the_end)
            continue;
        report("warning: %s", warning ? warning : message);
        if (retries)
            return false;
    }
    return true;
}

void courier_send(const struct text *span, char *const *environment, const struct child *command,
                  bool to_the_end)
{
    const uint64_t deadline = now_ms() + PATIENCE_MS;
    struct error error;
    AUTO_CLOSE int messages = start(span, environment, command, &error);
    if (messages < 0)
        report("warning: cannot send the span: %s", error.text);
    for (uint64_t now; messages >= 0 && ((now = now_ms()) < deadline || to_the_end);) {
        struct pollfd watched[] = {{.fd = messages, .events = POLLIN},
                                   {.fd = command->signals, .events = POLLIN}};
        poll(watched, COUNT_OF(watched), to_the_end ? -1 : (int)(deadline - now));
        if ((watched[0].revents != 0 && !pass_on_messages(messages, to_the_end)) ||
            (watched[1].revents != 0 && is_asked_to_end(command->signals)))
            return;
    }
}
