#include "channel/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* More than a terminal's buffers hold. */
enum {
    TERMINAL_BYTES = 1024 * 1024
};

static enum manner manner_of(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || (fcntl(fd, F_GETFL) & O_NONBLOCK))
        return MANNER_PLAIN;
    if (S_ISSOCK(status.st_mode))
        return MANNER_SOCKET;
    return S_ISFIFO(status.st_mode) || isatty(fd) ? MANNER_REOPEN : MANNER_PLAIN;
}

int stream_reopen(int fd, int access)
{
    unsigned number;
    if (ioctl(fd, TIOCGPTN, &number) == 0)
        return -1;
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    return open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

struct sender sender_make(uint16_t job, uint8_t stream, int fd)
{
    return (struct sender){
        .job = job, .stream = stream, .fd = fd, .manner = manner_of(fd), .credit = FRAME_WINDOW};
}

void sender_drain(struct sender *sender)
{
    int size = fcntl(sender->fd, F_GETPIPE_SZ);
    sender->draining = true;
    sender->last_bytes = size > 0 ? (size_t)size : TERMINAL_BYTES;
}

int sender_take(struct sender *sender, const struct frame *frame, struct error *error)
{
    if (frame->type == FRAME_CREDIT) {
        if (frame->value == 0 || frame->value > FRAME_WINDOW - sender->credit)
            return fail(error, "credit for bytes that were never sent");
        sender->credit += frame->value;
        return 0;
    }
    if (sender->reader_gone)
        return fail(error, "a stream closed twice");
    sender->reader_gone = true;
    cleanup_close(&sender->fd);
    sender->fd = -1;
    return 0;
}

static bool may_read(const struct sender *sender, struct channel *channel)
{
    return sender->fd >= 0 && !sender->paused && sender->credit > 0 && channel_room(channel);
}

void sender_watch(const struct sender *sender, struct channel *channel, struct watch *watch)
{
    if (may_read(sender, channel)) {
        watch_add(watch, sender->fd, POLLIN);
        watch->hurry |= sender->draining;
    }
}

/*
 * Another reader may have taken what poll saw. Polling stays with the first descriptor, since a
 * FIFO that is opened after its writer has gone never reports the end.
 */
static ssize_t read_now(const struct sender *sender, void *bytes, size_t length)
{
    if (sender->manner == MANNER_SOCKET)
        return recv(sender->fd, bytes, length, MSG_DONTWAIT);
    AUTO_CLOSE int own = sender->manner == MANNER_REOPEN ? stream_reopen(sender->fd, O_RDONLY) : -1;
    return read(own < 0 ? sender->fd : own, bytes, length);
}

/* Returns whether there may be more. */
static bool send_some(struct sender *sender, struct channel *channel)
{
    ssize_t count = read_now(sender, channel_room(channel), MIN(sender->credit, FRAME_PAYLOAD));
    /* A terminal gives EIO for its end. */
    if (count < 0 && errno != EAGAIN && sender->manner != MANNER_REOPEN)
        sender->failure = errno;
    if (count <= 0)
        return count < 0 && errno == EAGAIN && !sender->draining;
    channel_post(channel,
                 (struct frame){FRAME_DATA, sender->stream, sender->job, 0, (uint32_t)count});
    sender->credit -= (uint32_t)count;
    sender->last_bytes -= MIN(sender->last_bytes, (size_t)count);
    return !sender->draining || sender->last_bytes > 0;
}

void sender_step(struct sender *sender, struct channel *channel, const struct watch *watch)
{
    if (may_read(sender, channel) && (sender->draining || watch_ready(watch, sender->fd, POLLIN)) &&
        !send_some(sender, channel))
        close(fd_take(&sender->fd));
    if (sender->fd < 0 && !sender->ended)
        sender->ended =
            channel_post(channel, (struct frame){FRAME_END, sender->stream, sender->job});
}

struct receiver receiver_make(uint16_t job, uint8_t stream, int fd)
{
    struct receiver receiver = {
        .job = job,
        .stream = stream,
        .fd = fd,
        .manner = manner_of(fd),
        .write_size = FRAME_WINDOW,
        .allowance = UINT64_MAX,
    };
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
        receiver.failure = EBADF;
    } else if (receiver.manner == MANNER_REOPEN) {
        int own = stream_reopen(fd, O_WRONLY);
        if (own < 0) {
            receiver.write_size = PIPE_BUF;
        } else {
            close(fd);
            receiver.fd = own;
        }
    }
    return receiver;
}

void receiver_free(struct receiver *receiver)
{
    cleanup_close(&receiver->fd);
    free(receiver->ring);
    receiver->fd = -1;
    receiver->ring = NULL;
}

int receiver_take(struct receiver *receiver, const struct frame *frame, struct error *error)
{
    if (receiver->ended)
        return fail(error, "more of a stream that has ended");
    if (frame->type == FRAME_END) {
        receiver->ended = true;
        return 0;
    }
    if (frame->length > FRAME_WINDOW - receiver->held - receiver->owed)
        return fail(error, "more data than there is credit for");
    if (receiver->ring == NULL)
        receiver->ring = mem_resize(NULL, FRAME_WINDOW, 1);
    uint32_t end = (receiver->start + receiver->held) % FRAME_WINDOW;
    uint32_t first = MIN(frame->length, FRAME_WINDOW - end);
    memcpy(receiver->ring + end, frame->payload, first);
    memcpy(receiver->ring, frame->payload + first, frame->length - first);
    receiver->held += frame->length;
    return 0;
}

bool receiver_idle(const struct receiver *receiver)
{
    return receiver->held == 0 || receiver->failure != 0;
}

void receiver_watch(const struct receiver *receiver, struct watch *watch)
{
    if (!receiver_idle(receiver))
        watch_add(watch, receiver->fd, POLLOUT);
}

static void write_some(struct receiver *receiver)
{
    const uint8_t *bytes = receiver->ring + receiver->start;
    size_t length = MIN(MIN(receiver->held, FRAME_WINDOW - receiver->start), receiver->write_size);
    if (length > receiver->allowance) {
        receiver->failure = EFBIG;
        return;
    }
    ssize_t count = receiver->manner == MANNER_SOCKET
                        ? send(receiver->fd, bytes, length, MSG_DONTWAIT)
                        : write(receiver->fd, bytes, length);
    if (count < 0) {
        receiver->failure = errno == EAGAIN || errno == EINTR ? 0 : errno;
        return;
    }
    receiver->allowance -= (uint64_t)count;
    receiver->held -= (uint32_t)count;
    receiver->owed += (uint32_t)count;
    receiver->start = receiver->held ? (receiver->start + (uint32_t)count) % FRAME_WINDOW : 0;
}

void receiver_step(struct receiver *receiver, struct channel *channel, const struct watch *watch)
{
    if (!receiver_idle(receiver) && watch_ready(watch, receiver->fd, POLLOUT))
        write_some(receiver);

    struct frame reply = {FRAME_CREDIT, receiver->stream, receiver->job, receiver->owed};
    if (receiver->ended) {
        if (receiver->fd >= 0 && receiver_idle(receiver))
            close(fd_take(&receiver->fd));
    } else if (receiver->failure != 0) {
        reply.type = FRAME_CLOSE;
        receiver->close_sent = receiver->close_sent || channel_post(channel, reply);
    } else if (receiver->owed >= FRAME_WINDOW / 4 && channel_post(channel, reply)) {
        receiver->owed = 0;
    }
}
