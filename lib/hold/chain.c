#include "hold/chain.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exec.h"
#include "base/file.h"
#include "base/program.h"
#include "ns/covers.h"

static int enter(int channel, int errors, struct error *error)
{
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (setsid() < 0 || dup2(channel, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(errors, STDERR_FILENO) < 0)
        return fail_errno(error, "cannot prepare the sandbox's streams");
    return 0;
}

int held_chain_start(struct held_chain *chain, char *const *argv, struct error *error)
{
    int channel[2];
    int errors[2];
    chain->child.pid = chain->errors = chain->agent = chain->client.channel.fd = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0 ||
        setsockopt(channel[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        pipe2(errors, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a channel to the sandbox");
    AUTO_CLOSE int far_end = channel[1];
    AUTO_CLOSE int far_errors = errors[1];
    client_open(&chain->client, channel[0]);
    chain->errors = errors[0];
    const pid_t pid = child_fork(&chain->child, error);
    if (chain->child.pid == 0)
        _exit(pid < 0 || enter(far_end, far_errors, error) < 0 ? refuse(error)
                                                               : exec_command(argv));
    return pid < 0 ? -1 : 0;
}

static void pass_errors_on(struct held_chain *chain)
{
    char bytes[4096];
    const ssize_t count = read(chain->errors, bytes, sizeof(bytes));
    if (count > 0)
        write_all(STDERR_FILENO, bytes, (size_t)count);
    else
        close(fd_take(&chain->errors));
}

/* No command has run yet, so whoever greets is the agent. */
static void find_agent(struct held_chain *chain)
{
    const int channel = chain->client.channel.fd;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control;
    char byte;
    struct msghdr packet = {.msg_iov = &(struct iovec){&byte, 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control)};
    struct ucred sender;
    if (recvmsg(channel, &packet, MSG_PEEK | MSG_CMSG_CLOEXEC) <= 0 || packet.msg_controllen == 0)
        return;
    memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
    chain->agent = (int)syscall(SYS_pidfd_open, sender.pid, 0);
    setsockopt(channel, SOL_SOCKET, SO_PASSCRED, &(int){0}, sizeof(int));
}

static void watch_chain(void *context, struct watch *watch)
{
    watch_add(watch, ((const struct held_chain *)context)->errors, POLLIN);
}

static bool attend(void *context, const struct watch *watch)
{
    struct held_chain *chain = context;
    if (watch_ready(watch, chain->errors, POLLIN))
        pass_errors_on(chain);
    if (chain->agent < 0 && watch_ready(watch, chain->client.channel.fd, POLLIN))
        find_agent(chain);
    return true;
}

static bool has_planted(const struct view *view)
{
    AUTO_STRLIST struct strlist paths = {0};
    struct error error;
    bool planted = guards_find_new(&view->guards, &paths, &error) < 0;
    vec_each (path, &paths) {
        const struct entry *entry = view_plan_find(&view->plan, *path);
        planted |= entry != NULL && entry->kind == ENTRY_BIND && entry->writable;
    }
    return planted;
}

/* In the sandbox's own view, where no link that a command makes meanwhile can lead outside. */
static int set_aside(const struct held_chain *chain, int notes)
{
    struct error error;
    if (dup2(notes, STDERR_FILENO) < 0 || setns(chain->agent, CLONE_NEWUSER | CLONE_NEWNS) < 0) {
        error_set_errno(&error, "cannot set aside the protected paths that the command made");
        return refuse(&error);
    }
    return covers_set_aside(chain->view, &error) < 0 ? refuse(&error) : 0;
}

/* The user works there between commands, and cannot wait for nswrap to do this at the end. */
static int tidy(void *context, struct text *lines)
{
    const struct held_chain *chain = context;
    if (!has_planted(chain->view))
        return 0;
    AUTO_CLOSE int notes = memfd_create("notes", MFD_CLOEXEC);
    const pid_t pid = fork();
    if (pid == 0)
        _exit(set_aside(chain, notes));
    int status = -1;
    AUTO_TEXT struct text said = {0};
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || lseek(notes, 0, SEEK_SET) < 0 ||
        read_all(notes, SIZE_MAX / 2, &said) < 0)
        text_addf(lines, "cannot set aside protected paths: %s\n", strerror(errno));
    AUTO_STRLIST struct strlist reports = {0};
    strlist_add_split(&reports, said.data, '\n');
    vec_each (line, &reports)
        text_addf(lines, "%s\n", *line + strlen(program_name()) + strlen(": "));
    return status == 0 ? 0 : -1;
}

struct tier held_chain_tier(struct held_chain *chain)
{
    return (struct tier){false, chain, watch_chain, attend, tidy};
}

int held_chain_end(struct held_chain *chain)
{
    /* A command may have stopped it, and then it would never see the channel close. */
    if (chain->agent >= 0)
        syscall(SYS_pidfd_send_signal, chain->agent, SIGKILL, NULL, 0);
    else if (chain->child.pid > 0 && !chain->client.channel.closed)
        kill(chain->child.pid, SIGKILL);
    cleanup_close(&chain->agent);
    client_close(&chain->client);
    while (chain->errors >= 0)
        pass_errors_on(chain);
    int status;
    if (chain->child.pid <= 0 || waitpid(chain->child.pid, &status, 0) < 0)
        return EXIT_REFUSED;
    return exit_status_of(status);
}
