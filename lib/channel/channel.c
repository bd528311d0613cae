#include "channel/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_FRAME = FRAME_HEADER + FRAME_PAYLOAD,
    BUFFER = 2 * LARGEST_FRAME
};

void channel_open(struct channel *channel, int fd, enum party peer)
{
    *channel = (struct channel){
        .fd = fd,
        .peer = peer,
        .closed = fcntl(fd, F_SETFL, O_NONBLOCK) < 0,
        .input = mem_resize(NULL, BUFFER, 1),
        .output = mem_resize(NULL, BUFFER, 1),
    };
}

void channel_close(struct channel *channel)
{
    cleanup_close(&channel->fd);
    free(channel->input);
    free(channel->output);
    *channel = (struct channel){.fd = -1, .closed = true};
}

static void flush(struct channel *channel)
{
    while (channel->output_start < channel->output_end) {
        ssize_t count = write(channel->fd, channel->output + channel->output_start,
                              channel->output_end - channel->output_start);
        if (count < 0 && errno == EAGAIN)
            return;
        /* The peer has gone, but its last words may be unread: reading finds the end. */
        if (count <= 0)
            break;
        channel->output_start += (size_t)count;
    }
    channel->output_start = channel->output_end = 0;
}

void channel_watch(struct channel *channel, struct watch *watch)
{
    if (channel->closed)
        return;
    flush(channel);
    watch_add(watch, channel->fd, channel->output_end > 0 ? POLLIN | POLLOUT : POLLIN);
    watch->hurry |= channel->crowded && channel->output_end == 0;
    channel->crowded = false;
}

int channel_receive(struct channel *channel, const struct watch *watch, frame_handler *handler,
                    void *context, struct error *error)
{
    if (channel->closed || !watch_ready(watch, channel->fd, POLLIN))
        return 0;
    ssize_t count =
        read(channel->fd, channel->input + channel->input_length, BUFFER - channel->input_length);
    if (count <= 0) {
        channel->closed = count == 0 || errno != EAGAIN;
        return 0;
    }
    struct cursor bytes = cursor_over(channel->input, channel->input_length + (size_t)count);
    if (frames_parse(&bytes, channel->peer, handler, context, error) < 0) {
        channel->closed = true;
        return -1;
    }
    if (bytes.next != channel->input)
        memmove(channel->input, bytes.next, bytes.left);
    channel->input_length = bytes.left;
    return 0;
}

uint8_t *channel_room(struct channel *channel)
{
    if (!channel->closed && BUFFER - channel->output_end >= LARGEST_FRAME)
        return channel->output + channel->output_end + FRAME_HEADER;
    channel->crowded = true;
    return NULL;
}

bool channel_post(struct channel *channel, struct frame frame)
{
    if (channel_room(channel) == NULL)
        return false;
    frame_put_header(channel->output + channel->output_end, &frame);
    channel->output_end += FRAME_HEADER + frame.length;
    return true;
}
