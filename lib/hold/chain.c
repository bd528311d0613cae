#include "hold/chain.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/packet.h"
#include "base/program.h"
#include "chain/exec.h"
#include "chain/walls.h"
#include "ns/warden.h"

static int enter(int channel, int errors, int warden, struct error *error)
{
    note_set_fd(NOTE_COMMANDS, warden);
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
    int warden[2];
    chain->child.pid = chain->warden = chain->errors = chain->agent = chain->client.channel.fd = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0 ||
        setsockopt(channel[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, warden) < 0 ||
        pipe2(errors, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a channel to the sandbox");
    AUTO_CLOSE int far_end = channel[1];
    AUTO_CLOSE int far_errors = errors[1];
    AUTO_CLOSE int far_warden = warden[1];
    chain->warden = warden[0];
    client_open(&chain->client, channel[0]);
    chain->errors = errors[0];
    const pid_t pid = child_fork(&chain->child, error);
    if (chain->child.pid == 0)
        _exit(pid < 0 || enter(far_end, far_errors, far_warden, error) < 0 ? refuse(error)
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

/* No command has run yet, so whoever sends the first frame is the agent. */
static void find_agent(struct held_chain *chain)
{
    const int channel = chain->client.channel.fd;
    char byte;
    struct packet packet = {.bytes = &byte, .size = 1};
    if (packet_receive(channel, &packet, MSG_PEEK) <= 0 || packet.sender == 0)
        return;
    chain->agent = (int)syscall(SYS_pidfd_open, packet.sender, 0);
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

static int ask_warden(const struct held_chain *chain, char request, struct text *lines)
{
    char answer[1 + WARDEN_LONGEST_ANSWER];
    const ssize_t length = send(chain->warden, &request, 1, MSG_NOSIGNAL) == 1
                               ? recv(chain->warden, answer, sizeof(answer), 0)
                               : -1;
    if (length <= 0) {
        text_add(lines, "the sandbox ended before its guards were settled\n");
        return -1;
    }
    text_add_n(lines, answer + 1, (size_t)length - 1);
    return *answer == 0 ? 0 : -1;
}

static int begin(void *context, struct text *lines)
{
    return ask_warden(context, WARDEN_BEGIN, lines);
}

/* Has nswrap check the guarded paths now, since the user works there between commands. */
static int settle(void *context, struct text *lines)
{
    return ask_warden(context, WARDEN_SETTLE, lines);
}

struct held_tier held_chain_tier(struct held_chain *chain)
{
    return (struct held_tier){false, chain, watch_chain, attend, begin, settle};
}

int held_chain_end(struct held_chain *chain)
{
    /* A command may have stopped it, and then it would never see the channel close. */
    if (chain->agent >= 0)
        syscall(SYS_pidfd_send_signal, chain->agent, SIGKILL, NULL, 0);
    else if (chain->child.pid > 0 && !chain->client.channel.closed)
        kill(chain->child.pid, SIGKILL);
    cleanup_close(&chain->agent);
    cleanup_close(&chain->warden);
    client_close(&chain->client);
    while (chain->errors >= 0)
        pass_errors_on(chain);
    int status;
    if (chain->child.pid <= 0 || waitpid(chain->child.pid, &status, 0) < 0)
        return EXIT_REFUSED;
    return exit_status_of(status);
}
