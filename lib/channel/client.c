#include "channel/client.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Past this many, the agent is not reading, and more would only take memory. */
enum {
    MOST_NOTICES = 256
};

void client_open(struct client *client, int fd)
{
    *client = (struct client){0};
    channel_open(&client->channel, fd, PARTY_AGENT);
}

void client_close(struct client *client)
{
    while (client->jobs.count > 0)
        client_forget(client, client->jobs.items[0]);
    free(client->jobs.items);
    client->jobs.items = NULL;
    channel_close(&client->channel);
}

static struct job *find(const struct client *client, uint16_t id)
{
    vec_each (job, &client->jobs) {
        if ((*job)->id == id)
            return *job;
    }
    return NULL;
}

struct job *client_start(struct client *client, struct text *request, const int fds[3])
{
    do
        client->last_id++;
    while (find(client, client->last_id) != NULL);

    uint16_t id = client->last_id;
    struct job *job = mem_alloc(sizeof(*job));
    *job = (struct job){
        .id = id,
        .request = *request,
        .input = sender_make(id, 0, fds[0]),
        .output = {receiver_make(id, 1, fds[1]), receiver_make(id, 2, fds[2])},
    };
    *request = (struct text){0};
    vec_push(&client->jobs, job);
    return job;
}

void client_forget(struct client *client, struct job *job)
{
    for (size_t i = 0; i < client->jobs.count; i++) {
        if (client->jobs.items[i] == job)
            client->jobs.items[i] = client->jobs.items[--client->jobs.count];
    }
    text_free(&job->request);
    cleanup_close(&job->input.fd);
    receiver_free(&job->output[0]);
    receiver_free(&job->output[1]);
    free(job->notices.items);
    free(job);
}

static void notify(struct job *job, struct frame frame)
{
    if (job->notices.count < MOST_NOTICES)
        vec_push(&job->notices, frame);
}

void job_signal(struct job *job, int signal, bool whole_group)
{
    job->unanswered += job->notices.count < MOST_NOTICES;
    notify(job, (struct frame){FRAME_SIGNAL, whole_group, job->id, (uint32_t)signal});
}

void job_resize(struct job *job, uint32_t size)
{
    notify(job, (struct frame){FRAME_RESIZE, 0, job->id, size});
}

void job_abandon(struct job *job)
{
    cleanup_close(&job->input.fd);
    job->input.fd = -1;
    job->input.ended = true;
    for (size_t i = 0; i < COUNT_OF(job->output); i++) {
        cleanup_close(&job->output[i].fd);
        job->output[i].fd = -1;
        job->output[i].failure = EPIPE;
    }
}

bool job_complete(const struct job *job)
{
    return job->exited && job->output[0].ended && job->output[1].ended;
}

bool job_flushed(const struct job *job)
{
    return receiver_idle(&job->output[0]) && receiver_idle(&job->output[1]);
}

static int take_hello(struct client *client, const struct frame *frame, struct error *error)
{
    if (client->greeted)
        return fail(error, "a second greeting");
    if (frame->value != FRAME_VERSION)
        return fail(error, "its fcinit speaks version %u, not %d; remake the kernel with rootfsmk",
                    frame->value, FRAME_VERSION);
    client->greeted = true;
    return 0;
}

static int take_exit(struct job *job, const struct frame *frame, struct error *error)
{
    if (job->exited)
        return fail(error, "a second exit");
    if (frame->stream == ENDING_EXIT ? frame->value > 255 : frame->value - 1 >= NSIG - 1)
        return fail(error, "the impossible status %u", frame->value);
    job->exited = true;
    job->ending = frame->stream;
    job->code = (int)frame->value;
    return 0;
}

int client_take(void *context, const struct frame *frame, struct error *error)
{
    struct client *client = context;
    if (frame->type == FRAME_HELLO)
        return take_hello(client, frame, error);
    struct job *job = find(client, frame->job);
    if (job == NULL || !job->started || job_complete(job))
        return fail(error, "a frame for job %u, which is not running", frame->job);

    if (frame->type == FRAME_EXIT)
        return take_exit(job, frame, error);
    if (frame->type == FRAME_ALIVE) {
        if (job->unanswered == 0)
            return fail(error, "an answer to no signal");
        job->unanswered--;
        return 0;
    }
    if (frame->type == FRAME_STOPPED) {
        if (!job->may_stop)
            return fail(error, "a stop out of turn");
        job->may_stop = false;
        job->stopped = true;
        return 0;
    }
    bool from_sender = frame->type == FRAME_DATA || frame->type == FRAME_END;
    if (from_sender == (frame->stream == 0))
        return fail(error, "a frame that goes the wrong way on stream %u", frame->stream);
    return from_sender ? receiver_take(&job->output[frame->stream - 1], frame, error)
                       : sender_take(&job->input, frame, error);
}

static void send_request(struct job *job, struct channel *channel)
{
    for (uint8_t *room; !job->started && (room = channel_room(channel)) != NULL;) {
        size_t length = MIN(job->request.length - job->request_sent, FRAME_PAYLOAD);
        memcpy(room, text_string(&job->request) + job->request_sent, length);
        job->request_sent += length;
        job->started = length == 0;
        channel_post(channel, (struct frame){job->started ? FRAME_START : FRAME_REQUEST, 0, job->id,
                                             0, (uint32_t)length});
    }
}

static void send_notices(struct job *job, struct channel *channel)
{
    while (job->notices.count > 0 && channel_post(channel, job->notices.items[0])) {
        job->notices.count--;
        memmove(job->notices.items, job->notices.items + 1,
                job->notices.count * sizeof(struct frame));
    }
}

void client_watch(struct client *client, struct watch *watch)
{
    vec_each (entry, &client->jobs) {
        struct job *job = *entry;
        if (client->greeted)
            send_request(job, &client->channel);
        if (job->started && !job->exited) {
            send_notices(job, &client->channel);
            /* Nothing is ready yet: this sends the END of an empty stream. */
            sender_step(&job->input, &client->channel, &(struct watch){0});
        }
        /* And this the CLOSE of one that was abandoned, which its sender may be waiting for. */
        for (size_t i = 0; job->started && i < COUNT_OF(job->output); i++) {
            if (job->output[i].failure == EPIPE)
                receiver_step(&job->output[i], &client->channel, &(struct watch){0});
        }
    }
    channel_watch(&client->channel, watch);
    vec_each (entry, &client->jobs) {
        if ((*entry)->started && !(*entry)->exited)
            sender_watch(&(*entry)->input, &client->channel, watch);
        receiver_watch(&(*entry)->output[0], watch);
        receiver_watch(&(*entry)->output[1], watch);
    }
}

int client_step(struct client *client, const struct watch *watch, struct error *error)
{
    if (channel_receive(&client->channel, watch, client_take, client, error) < 0)
        return fail_prefix(error, "the guest broke the protocol");
    vec_each (entry, &client->jobs) {
        struct job *job = *entry;
        if (!job->started)
            continue;
        receiver_step(&job->output[0], &client->channel, watch);
        receiver_step(&job->output[1], &client->channel, watch);
        if (!job->exited)
            sender_step(&job->input, &client->channel, watch);
    }
    return 0;
}
