#include "guest/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "channel/request.h"
#include "channel/stream.h"
#include "guest/spawn.h"

struct task {
    uint16_t id;
    struct text request;
    bool started;
    struct process process;
    struct receiver input;
    struct sender output[2];
    unsigned answers_due;
    /* It has been sent a signal that asks it to end, or one that stops it. */
    bool dismissed;
    bool frozen;
    bool stop_due;
    /* Further descriptors of its output, for when that has ended; or -1. */
    int remains[2];
    bool ended;
    struct frame exit;
    bool exit_sent;
};

struct agent {
    const struct machine *machine;
    struct channel channel;
    int signals;
    VEC(struct task) tasks;
    /* The output of servers that joined commands have left, which must not get SIGPIPE. */
    VEC(int) unheard;
    uint64_t oom_kills;
};

static struct task *find(const struct agent *agent, uint16_t id)
{
    vec_each (task, &agent->tasks) {
        if (task->id == id)
            return task;
    }
    return NULL;
}

static void task_free(struct task *task)
{
    text_free(&task->request);
    if (!task->started)
        return;
    receiver_free(&task->input);
    cleanup_close(&task->output[0].fd);
    cleanup_close(&task->output[1].fd);
    cleanup_close(&task->process.terminal);
}

static void end_task(struct task *task, enum ending ending, int code)
{
    task->ended = true;
    task->exit = (struct frame){
        .type = FRAME_EXIT, .stream = (uint8_t)ending, .job = task->id, .value = (uint32_t)code};
    for (size_t i = 0; i < COUNT_OF(task->output); i++) {
        struct pollfd writers = {task->output[i].fd};
        /* With no events asked for, poll reports only POLLHUP: that the last writer has gone. */
        if (task->process.joined && writers.fd >= 0 && poll(&writers, 1, 0) == 0)
            task->remains[i] = fcntl(writers.fd, F_DUPFD_CLOEXEC, 0);
        sender_drain(&task->output[i]);
    }
    if (task->process.joined && (task->dismissed || ending != ENDING_EXIT))
        process_kill_session(&task->process);
}

static void start(struct agent *agent, struct task *task)
{
    /* SIGKILL is pending for all of them when this returns, so none begins another write. */
    if (agent->machine->is_init && request_get(&task->request, "last"))
        kill(-1, SIGKILL);
    process_spawn(&task->process, &task->request, agent->machine);
    task->started = true;
    task->input = receiver_make(task->id, 0, task->process.fds[0]);
    task->output[0] = sender_make(task->id, 1, task->process.fds[1]);
    task->output[1] = sender_make(task->id, 2, task->process.fds[2]);
    text_free(&task->request);
    if (task->process.pid < 0)
        end_task(task, ENDING_EXIT, EXIT_REFUSED);
}

static int take_request(struct agent *agent, const struct frame *frame, struct error *error)
{
    struct task *task = find(agent, frame->job);
    if (task == NULL) {
        vec_push(&agent->tasks, (struct task){.id = frame->job, .remains = {-1, -1}});
        task = &agent->tasks.items[agent->tasks.count - 1];
    }
    if (task->started || task->request.length > REQUEST_LIMIT)
        return fail(error, "job %u has started, or its request is too long", frame->job);
    if (frame->type == FRAME_START)
        start(agent, task);
    else
        text_add_n(&task->request, frame->payload, frame->length);
    return 0;
}

static void take_signal(struct task *task, int signal, bool whole_group)
{
    task->answers_due++;
    if (task->ended)
        return;
    task->dismissed |=
        signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
    if (signal == SIGSTOP || signal == SIGCONT)
        task->frozen = signal == SIGSTOP;
    process_signal(&task->process, signal, whole_group);
}

static int take(void *context, const struct frame *frame, struct error *error)
{
    if (frame->type == FRAME_REQUEST || frame->type == FRAME_START)
        return take_request(context, frame, error);
    /* What the client sent before it heard of the job's end. */
    struct task *task = find(context, frame->job);
    if (task == NULL || !task->started)
        return 0;

    switch (frame->type) {
    case FRAME_SIGNAL:
        take_signal(task, (int)frame->value, frame->stream);
        return 0;
    case FRAME_RESIZE:
        terminal_resize(task->process.terminal, frame->value);
        return 0;
    case FRAME_DATA:
    case FRAME_END:
        return frame->stream == 0 ? receiver_take(&task->input, frame, error) : 0;
    default:
        return frame->stream > 0 ? sender_take(&task->output[frame->stream - 1], frame, error) : 0;
    }
}

/* Whether the kernel has killed for memory since the last call. */
static bool ran_out_of_memory(struct agent *agent)
{
    AUTO_TEXT struct text counters = {0};
    AUTO_CLOSE int fd = agent->machine->is_init ? open("/proc/vmstat", O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || read_all(fd, 1 << 20, &counters) < 0)
        return false;
    const char *line = strstr(text_string(&counters), "\noom_kill ");
    uint64_t before = agent->oom_kills;
    agent->oom_kills = line ? strtoull(strchr(line, ' '), NULL, 10) : 0;
    return agent->oom_kills > before;
}

static void reap(struct agent *agent)
{
    struct signalfd_siginfo info;
    if (read(agent->signals, &info, sizeof(info)) < 0)
        return;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        vec_each (task, &agent->tasks) {
            if (task->process.pid != pid || task->ended)
                continue;
            if (WIFSTOPPED(status))
                task->stop_due =
                    task->process.joined && task->process.terminal >= 0 && !task->frozen;
            else if (WIFEXITED(status))
                end_task(task, ENDING_EXIT, WEXITSTATUS(status));
            else if (WTERMSIG(status) == SIGKILL && ran_out_of_memory(agent))
                end_task(task, ENDING_OUT_OF_MEMORY, SIGKILL);
            else
                end_task(task, ENDING_SIGNAL, WTERMSIG(status));
        }
    }
}

/* Returns true when the task's last frame has been queued. */
static bool step(struct task *task, struct channel *channel, const struct watch *watch)
{
    while (task->answers_due > 0 &&
           channel_post(channel, (struct frame){.type = FRAME_ALIVE, .stream = 0, .job = task->id}))
        task->answers_due--;
    if (task->stop_due && !task->frozen && !task->ended) {
        task->frozen = channel_post(
            channel, (struct frame){.type = FRAME_STOPPED, .stream = 0, .job = task->id});
        task->stop_due = !task->frozen;
    }
    bool had_input = task->input.fd >= 0;
    receiver_step(&task->input, channel, watch);
    if (had_input && task->input.fd < 0)
        terminal_end_input(task->process.terminal);
    /* Before the rest of the output, which may wait long for its reader. */
    if (task->ended && !task->exit_sent)
        task->exit_sent = channel_post(channel, task->exit);
    sender_step(&task->output[0], channel, watch);
    sender_step(&task->output[1], channel, watch);
    return task->exit_sent && task->output[0].ended && task->output[1].ended;
}

static void discard_unheard(struct agent *agent, const struct watch *watch)
{
    static char bytes[FRAME_PAYLOAD];
    for (size_t i = agent->unheard.count; i-- > 0;) {
        int *fd = &agent->unheard.items[i];
        if (!watch_ready(watch, *fd, POLLIN))
            continue;
        const ssize_t count = read(*fd, bytes, sizeof(bytes));
        if (count == 0 || (count < 0 && errno != EAGAIN)) {
            close(*fd);
            *fd = agent->unheard.items[--agent->unheard.count];
        }
    }
}

static void retire(struct agent *agent, struct task *task)
{
    for (size_t i = 0; i < COUNT_OF(task->remains); i++) {
        if (task->remains[i] >= 0)
            vec_push(&agent->unheard, task->remains[i]);
    }
    task_free(task);
    *task = agent->tasks.items[--agent->tasks.count];
}

static int turn(struct agent *agent, struct watch *watch, struct error *error)
{
    watch_clear(watch);
    watch_add(watch, agent->signals, POLLIN);
    channel_watch(&agent->channel, watch);
    vec_each (task, &agent->tasks) {
        if (!task->started)
            continue;
        receiver_watch(&task->input, watch);
        sender_watch(&task->output[0], &agent->channel, watch);
        sender_watch(&task->output[1], &agent->channel, watch);
    }
    vec_each (fd, &agent->unheard)
        watch_add(watch, *fd, POLLIN);
    const struct part *extra = &agent->machine->extra;
    if (extra->watch != NULL)
        extra->watch(extra->context, watch);
    watch_wait(watch, -1);

    if (extra->step != NULL && extra->step(extra->context, watch, error) < 0)
        return -1;
    discard_unheard(agent, watch);
    if (watch_ready(watch, agent->signals, POLLIN))
        reap(agent);
    if (channel_receive(&agent->channel, watch, take, agent, error) < 0)
        return -1;
    for (size_t i = agent->tasks.count; i-- > 0;) {
        struct task *task = &agent->tasks.items[i];
        if (task->started && step(task, &agent->channel, watch))
            retire(agent, task);
    }
    return 0;
}

static int serve_client(struct agent *agent, int fd, struct watch *watch, struct error *error)
{
    /* A serial port reads as ended until the host has opened it; a write waits for that. */
    uint8_t hello[FRAME_HEADER];
    frame_put_header(hello, &(struct frame){.type = FRAME_HELLO, .value = FRAME_VERSION});
    int result = agent->signals < 0 || write_all(fd, hello, sizeof(hello)) < 0
                     ? fail_errno(error, "cannot write to the host")
                     : 0;
    channel_open(&agent->channel, fd, PARTY_CLIENT);
    while (result == 0 && !agent->channel.closed)
        result = turn(agent, watch, error);

    while (agent->tasks.count > 0) {
        struct task *task = agent->tasks.items;
        if (task->started && !task->ended)
            process_signal(&task->process, SIGKILL, true);
        retire(agent, task);
    }
    channel_close(&agent->channel);
    return result;
}

int agent_serve(int fd, const struct machine *machine, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigdelset(&signals, SIGPIPE);
    struct agent agent = {.machine = machine,
                          .signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)};
    struct watch watch = {0};
    int result = serve_client(&agent, fd, &watch, error);
    while (result == 0 && machine->reconnect != NULL) {
        fd = machine->reconnect(error);
        result = fd < 0 ? -1 : serve_client(&agent, fd, &watch, error);
    }

    vec_each (output, &agent.unheard)
        close(*output);
    free(agent.unheard.items);
    free(agent.tasks.items);
    free(watch.fds.items);
    cleanup_close(&agent.signals);
    return result;
}
