#include "ask/asker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ask/question.h"
#include "base/child.h"
#include "base/file.h"
#include "base/packet.h"
#include "base/program.h"
#include "base/units.h"
#include "base/watch.h"
#include "chain/exec.h"
#include "chain/walls.h"
#include "channel/caller.h"
#include "channel/terminal.h"
#include "guest/leader.h"

enum {
    /* A shell does not tell a running job that it has moved to the foreground. */
    BACKGROUND_MS = 200,
    STREAMS = 3,
};

struct asker {
    /* The user's terminal, and this end of the chain's. */
    int terminal;
    int master;
    int gateway;
    /* The chain has the user's keyboard; and all of its keys, as it has the screen too. */
    bool has_keyboard;
    bool is_interactive;
    struct terminal mode;
    /* For standard output and error: the pipe that stands in for it, or -1. */
    int pipes[STREAMS];
    struct text typed;
    struct question question;
    struct child child;
};

static bool is_foreground(const struct asker *self)
{
    return tcgetpgrp(self->terminal) == getpgrp();
}

static bool is_users_terminal(int fd)
{
    return tcgetsid(fd) == getsid(0);
}

static void copy_size(const struct asker *self)
{
    struct winsize size;
    if (ioctl(self->terminal, TIOCGWINSZ, &size) == 0)
        ioctl(self->master, TIOCSWINSZ, &size);
}

/* Gives the chain's end. Where the user's terminal keeps its mode, that one echoes and translates.
 */
static int make_terminal(struct asker *self, struct error *error)
{
    struct termios mode;
    self->master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    const int slave = self->master < 0 || unlockpt(self->master) < 0
                          ? -1
                          : ioctl(self->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    /* In the background, the mode is that of a shell's line editor. */
    if (slave < 0 || tcgetattr(is_foreground(self) ? self->terminal : slave, &mode) < 0)
        return fail_errno(error, "cannot make a terminal");
    if (!self->is_interactive) {
        mode.c_oflag &= ~(tcflag_t)OPOST;
        mode.c_lflag &= ~(tcflag_t)ECHO;
    }
    tcsetattr(slave, TCSANOW, &mode);
    copy_size(self);
    return slave;
}

/* Sets each stream to what the chain gets in its place, or to -1. */
static int make_streams(struct asker *self, int slave, int streams[STREAMS], struct error *error)
{
    for (int fd = 0; fd < STREAMS; fd++) {
        struct stat status;
        int ends[2] = {-1, is_users_terminal(fd) ? slave : -1};
        const bool is_piped = fd != STDIN_FILENO && fstat(fd, &status) == 0 &&
                              (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
        if (is_piped && fd == STDERR_FILENO && caller_outputs_meet())
            ends[1] = streams[STDOUT_FILENO];
        else if (is_piped &&
                 (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0))
            return fail_errno(error, "cannot make a pipe");
        self->pipes[fd] = ends[0];
        streams[fd] = ends[1];
    }
    return 0;
}

static int enter(int slave, const int streams[STREAMS], struct error *error)
{
    if (setsid() < 0 || ioctl(slave, TIOCSCTTY, 0) < 0)
        return fail_errno(error, "cannot take the new terminal");
    for (int fd = 0; fd < STREAMS; fd++) {
        if (streams[fd] >= 0 && dup2(streams[fd], fd) < 0)
            return fail_errno(error, "cannot take the new terminal");
    }
    return leader_start(slave, error) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? -1 : 0;
}

static void answer(struct asker *self, enum answer given)
{
    talk_say(self->gateway, TALK_ANSWER, (int)given, self->question.line);
    question_end(&self->question, self->terminal, given);
    /* A program that draws the whole screen then draws it again. */
    const pid_t drawer = tcgetpgrp(self->master);
    if (drawer > 0 && self->is_interactive)
        kill(-drawer, SIGWINCH);
}

static void serve_gateway(struct asker *self)
{
    const struct talk talk = talk_receive(self->gateway, NULL);
    if (talk.kind != TALK_QUESTION)
        close(fd_take(&self->gateway));
    else if (!is_foreground(self) || !question_begin(&self->question, self->terminal, talk.text))
        talk_say(self->gateway, TALK_ANSWER, ANSWER_NONE, talk.text);
}

/* The chain has stopped, and so must the caller's job. */
static void follow_stop(struct asker *self)
{
    if (self->question.line != NULL)
        answer(self, ANSWER_NONE);
    const bool had_keys = self->mode.is_raw;
    terminal_restore(&self->mode);
    if (had_keys)
        kill(0, SIGTSTP);
    stop_self(SIGTSTP);
    const pid_t job = tcgetpgrp(self->master);
    kill(self->child.pid, SIGCONT);
    if (job > 0)
        kill(-job, SIGCONT);
}

static void reap(struct asker *self)
{
    struct child *child = &self->child;
    while (!child->ended && waitpid(child->pid, &child->wait_status, WNOHANG | WUNTRACED) > 0) {
        child->ended = !WIFSTOPPED(child->wait_status);
        if (!child->ended)
            follow_stop(self);
    }
}

static void take_signal(void *context, struct caught signal)
{
    struct asker *self = context;
    const int number = signal.number;
    const bool is_key = number == SIGINT || number == SIGQUIT || number == SIGTSTP;
    if (is_key && self->question.line != NULL)
        answer(self, ANSWER_NONE);
    if (number == SIGCHLD)
        reap(self);
    else if (number == SIGWINCH || number == SIGCONT)
        copy_size(self);
    else if (is_key && signal.from_terminal)
        ioctl(self->master, TIOCSIG, number);
    else if (number != SIGURG)
        sigqueue(self->child.pid, number, (union sigval){0});
}

/* Gives whether there was anything. If the reader has gone, the writer will learn of it. */
static bool pass_output(int *from, int to)
{
    static char bytes[1 << 16];
    const ssize_t length = *from < 0 ? 0 : read(*from, bytes, sizeof(bytes));
    const bool is_over = length > 0 ? write_all(to, bytes, (size_t)length) < 0 : length == 0;
    if (is_over && to < STREAMS && *from >= 0)
        close(fd_take(from));
    return length > 0 && !is_over;
}

static bool pass_outputs(struct asker *self)
{
    bool any = pass_output(&self->master, self->terminal);
    for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
        any |= pass_output(&self->pipes[fd], fd);
    return any;
}

static void pass_keys(struct asker *self, const struct watch *watch)
{
    if (watch_ready(watch, self->terminal, POLLIN)) {
        char keys[PIPE_BUF];
        const ssize_t length = read(self->terminal, keys, sizeof(keys));
        /* An end of input has to be typed again. After a hang-up there is nothing but those. */
        self->has_keyboard = length > 0 || !(watch_events(watch, self->terminal) & POLLHUP);
        text_add_n(&self->typed, length == 0 ? "\x04" : keys,
                   length < 0    ? 0
                   : length == 0 ? 1
                                 : (size_t)length);
    }
    const ssize_t taken =
        self->typed.length ? write(self->master, self->typed.data, self->typed.length) : 0;
    text_drop(&self->typed, taken > 0 ? (size_t)taken : 0);
}

static void watch_chain(struct asker *self, struct watch *watch)
{
    watch_add(watch, self->gateway, POLLIN);
    watch_add(watch, self->master, self->typed.length ? POLLIN | POLLOUT : POLLIN);
    for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
        watch_add(watch, self->pipes[fd], POLLIN);
    if (!self->has_keyboard || self->typed.length > 0)
        return;
    if (!is_foreground(self)) {
        watch_until(watch, now_ms() + BACKGROUND_MS);
        return;
    }
    if (self->is_interactive)
        terminal_make_raw(&self->mode);
    watch_add(watch, self->terminal, POLLIN);
}

static void turn(struct asker *self)
{
    AUTO_WATCH struct watch watch = {0};
    const bool is_asking = self->question.line != NULL;
    enum answer given = ANSWER_NONE;
    watch_add(&watch, self->child.signals, POLLIN);
    watch_until(&watch, self->question.until);
    if (is_asking)
        watch_add(&watch, self->terminal, POLLIN);
    else
        watch_chain(self, &watch);
    watch_wait(&watch, -1);
    if (!is_asking) {
        pass_keys(self, &watch);
        pass_outputs(self);
        if (watch_ready(&watch, self->gateway, POLLIN))
            serve_gateway(self);
    } else if (watch_ready(&watch, self->terminal, POLLIN)
                   ? question_hear(&self->question, self->terminal, &given)
                   : now_ms() >= self->question.until) {
        answer(self, given);
    }
    relay_all(self->child.signals, take_signal, self);
}

int asker_run(int terminal, char *const *command, struct error *error)
{
    struct asker self = {.terminal = terminal, .has_keyboard = is_users_terminal(STDIN_FILENO)};
    self.is_interactive = self.has_keyboard && is_users_terminal(STDOUT_FILENO);
    int streams[STREAMS];
    int ends[2];
    /* It stays open here, or the master would report a hang-up between two of the chain's opens. */
    AUTO_CLOSE int slave = make_terminal(&self, error);
    if (slave < 0 || make_streams(&self, slave, streams, error) < 0 ||
        packet_pair(ends, false, error) < 0)
        return -1;
    note_set_fd(NOTE_QUESTIONS, ends[1]);
    const pid_t pid = child_fork(&self.child, error);
    if (self.child.pid == 0) {
        for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
            cleanup_close(&self.pipes[fd]);
        close(self.master);
        close(terminal);
        _exit(pid < 0 || enter(slave, streams, error) < 0 ? refuse(error) : exec_command(command));
    }
    if (pid < 0)
        return -1;
    close(ends[1]);
    self.gateway = ends[0];
    while (!self.child.ended)
        turn(&self);
    if (self.question.line != NULL)
        answer(&self, ANSWER_NONE);
    while (pass_outputs(&self))
        continue;
    terminal_restore(&self.mode);
    text_free(&self.typed);
    const int status = self.child.wait_status;
    self.child.interrupted = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    return child_finish(&self.child, exit_status_of(status));
}
