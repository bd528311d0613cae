#include "layer/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

static ssize_t pull_file(struct stream *stream, const void **bytes, struct error *error)
{
    struct file_stream *file = (struct file_stream *)stream;
    *bytes = file->buffer;
    for (;;) {
        ssize_t length = read(file->fd, file->buffer, sizeof(file->buffer));
        if (length >= 0)
            return length;
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = file->fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return fail_errno(error, "cannot read");
    }
}

struct file_stream *file_stream_new(int fd)
{
    struct file_stream *file = mem_alloc(sizeof(*file));
    file->stream.pull = pull_file;
    file->fd = fd;
    return file;
}

static ssize_t pull_memory(struct stream *stream, const void **bytes, struct error *error)
{
    (void)error;
    struct memory_stream *memory = (struct memory_stream *)stream;
    const size_t length = memory->length;
    *bytes = memory->bytes;
    memory->length = 0;
    return (ssize_t)length;
}

struct memory_stream memory_stream_over(const void *bytes, size_t length)
{
    return (struct memory_stream){.stream = {pull_memory}, .bytes = bytes, .length = length};
}

static int consume(struct stream *stream, uint64_t limit, struct text *contents,
                   struct error *error)
{
    for (uint64_t total = 0;;) {
        const void *bytes;
        ssize_t length = stream->pull(stream, &bytes, error);
        if (length <= 0)
            return (int)length;
        total += (uint64_t)length;
        if (total > limit)
            return fail(error, "it goes on past the limit of %" PRIu64 " bytes", limit);
        if (contents != NULL)
            text_add_n(contents, bytes, (size_t)length);
    }
}

int stream_collect(struct stream *stream, size_t limit, struct text *contents, struct error *error)
{
    return consume(stream, limit, contents, error);
}

int stream_drain(struct stream *stream, uint64_t limit, struct error *error)
{
    return consume(stream, limit, NULL, error);
}
