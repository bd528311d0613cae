#include "gateway/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/greeting.h"
#include "net/sockets.h"

enum {
    PIPES = 16,
    PIPE_SIZE = 1 << 20,
    COPY_SIZE = 1 << 17
};

struct pipe {
    bool open;
    bool lent;
    int ends[2];
    size_t held;
};

static struct pipe pipes[PIPES];
static uint8_t scratch[COPY_SIZE];

static struct pipe *borrow_pipe(void)
{
    for (struct pipe *pipe = pipes; pipe < pipes + PIPES; pipe++) {
        if (pipe->lent)
            continue;
        if (!pipe->open && pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) < 0)
            return NULL;
        /* Past the user's allowance the pipe stays small, which is only slower. */
        if (!pipe->open)
            fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_SIZE);
        pipe->open = pipe->lent = true;
        return pipe;
    }
    return NULL;
}

static void return_pipe(struct stream *stream)
{
    struct pipe *pipe = stream->pipe;
    stream->pipe = NULL;
    if (pipe == NULL)
        return;
    pipe->lent = false;
    if (pipe->held > 0) {
        close(pipe->ends[0]);
        close(pipe->ends[1]);
        *pipe = (struct pipe){0};
    }
}

void stream_note(struct stream *stream, uint32_t events)
{
    stream->readable |= (events & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0;
    stream->writable |= (events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0;
    stream->hung_up |= (events & (EPOLLRDHUP | EPOLLHUP)) != 0;
    stream->urgent |= (events & EPOLLPRI) != 0;
}

static enum flow_step after_read(struct stream *from, ssize_t result)
{
    if (result >= 0)
        return result > 0 ? FLOW_MOVED : FLOW_ENDED;
    if (errno != EAGAIN)
        return FLOW_SENDER_FAILED;
    from->readable = false;
    return FLOW_BLOCKED;
}

static enum flow_step after_write(struct stream *to, ssize_t result)
{
    if (result >= 0)
        return FLOW_MOVED;
    if (errno != EAGAIN)
        return FLOW_RECEIVER_FAILED;
    to->writable = false;
    return FLOW_BLOCKED;
}

static enum flow_step drain_pipe(struct stream *from, struct stream *to)
{
    struct pipe *pipe = from->pipe;
    ssize_t sent = splice(pipe->ends[0], NULL, to->watcher.fd, NULL, pipe->held, SPLICE_F_NONBLOCK);
    pipe->held -= sent > 0 ? (size_t)sent : 0;
    if (pipe->held == 0)
        return_pipe(from);
    return after_write(to, sent);
}

static enum flow_step copy(struct stream *from, struct stream *to, uint64_t limit)
{
    ssize_t got = recv(from->watcher.fd, scratch, limit < COPY_SIZE ? limit : COPY_SIZE, MSG_PEEK);
    if (got <= 0)
        return after_read(from, got);
    size_t sent = 0;
    enum flow_step step = stream_send(to, (const char *)scratch, (size_t)got, &sent);
    from->taken += sent;
    return sent == 0 || stream_discard(from, sent) ? step : FLOW_SENDER_FAILED;
}

static enum flow_step send_start(struct stream *from, struct stream *to, uint64_t limit)
{
    size_t sent = 0;
    enum flow_step step = stream_send(to, from->start.data, MIN(from->start.length, limit), &sent);
    from->taken += sent;
    stream_discard(from, sent);
    return step;
}

enum flow_step stream_move(struct stream *from, struct stream *to, uint64_t limit)
{
    if (from->pipe != NULL)
        return to->writable ? drain_pipe(from, to) : FLOW_BLOCKED;
    if (!from->readable || !to->writable)
        return FLOW_BLOCKED;
    if (from->start.length > 0)
        return send_start(from, to, limit);
    from->pipe = from->urgent ? NULL : borrow_pipe();
    if (from->pipe == NULL)
        return copy(from, to, limit);

    ssize_t got = splice(from->watcher.fd, NULL, from->pipe->ends[1], NULL,
                         limit < PIPE_SIZE ? limit : PIPE_SIZE, SPLICE_F_NONBLOCK);
    /* At urgent data that epoll has yet to report, splice sees a false end. */
    if (got <= 0) {
        return_pipe(from);
        return got == 0 ? copy(from, to, limit) : after_read(from, got);
    }
    from->taken += (size_t)got;
    from->pipe->held = (size_t)got;
    return drain_pipe(from, to);
}

struct peeked stream_peek(struct stream *stream)
{
    if (!stream->readable)
        return (struct peeked){.step = FLOW_BLOCKED};
    const size_t early = stream->start.length;
    memcpy(scratch, text_string(&stream->start), early);
    ssize_t got = recv(stream->watcher.fd, scratch + early, GREETING_SIZE - early, MSG_PEEK);
    stream->seen = got > 0 ? (size_t)got : 0;
    return (struct peeked){early > 0 ? FLOW_MOVED : after_read(stream, got), scratch,
                           early + stream->seen};
}

/*
 * They must leave the socket. A few bytes there keep the whole packet that they came in, which can
 * be enough to keep the window shut on the rest.
 */
void stream_set_aside(struct stream *stream)
{
    ssize_t got = stream->seen > 0 ? recv(stream->watcher.fd, scratch, stream->seen, 0) : 0;
    if (got > 0)
        text_add_n(&stream->start, scratch, (size_t)got);
    stream->seen = 0;
    stream->readable = false;
}

enum flow_step stream_await_more(struct stream *stream)
{
    stream_set_aside(stream);
    stream->readable = stream->hung_up;
    return stream->hung_up ? FLOW_ENDED : FLOW_BLOCKED;
}

bool stream_discard(struct stream *stream, size_t length)
{
    struct text *start = &stream->start;
    const size_t early = MIN(length, start->length);
    text_drop(start, early);
    length -= early;
    return length == 0 || recv(stream->watcher.fd, scratch, length, MSG_TRUNC) == (ssize_t)length;
}

enum flow_step stream_send(struct stream *to, const char *bytes, size_t length, size_t *offset)
{
    ssize_t sent = send(to->watcher.fd, bytes + *offset, length - *offset, MSG_NOSIGNAL);
    *offset += sent > 0 ? (size_t)sent : 0;
    return after_write(to, sent);
}

void stream_finish(struct stream *stream)
{
    return_pipe(stream);
    stream->finished = true;
}

void stream_close(struct stream *stream, bool reset)
{
    return_pipe(stream);
    text_free(&stream->start);
    if (reset)
        socket_abort(&stream->watcher.fd);
    cleanup_close(&stream->watcher.fd);
    *stream = (struct stream){.watcher = {-1, stream->watcher.ready}, .taken = stream->taken};
}
