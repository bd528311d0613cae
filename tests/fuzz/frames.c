/* What a guest sends, against a client with two running jobs, in pieces of a size that it picks. */
#include <stdlib.h>
#include <sys/param.h>

#include "channel/client.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct job *job)
{
    for (size_t i = 0; i < COUNT_OF(job->output); i++) {
        const struct receiver *receiver = &job->output[i];
        if (receiver->held + receiver->owed > FRAME_WINDOW)
            abort();
    }
    if (job->input.credit > FRAME_WINDOW || job->code < 0 || job->code > 255 || job->unanswered > 1)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    const size_t piece = 1 + cursor_le(&input, 1);
    struct client client = {.channel.fd = -1};
    for (int i = 0; i < 2; i++) {
        struct job *job = client_start(&client, &(struct text){0}, (int[]){-1, -1, -1});
        job->started = true;
        job->unanswered = 1;
        job->input.credit -= 1000;
        /* So that short inputs reach the ring's end, and the window's. */
        job->output[0].start = FRAME_WINDOW - 5;
        job->output[1].owed = FRAME_WINDOW - 100;
    }

    struct error error;
    struct cursor arrived = cursor_over(input.next, 0);
    while (input.left > 0) {
        arrived.left += cursor_slice(&input, MIN(piece, input.left)).left;
        if (frames_parse(&arrived, PARTY_AGENT, client_take, &client, &error) < 0)
            break;
        vec_each (job, &client.jobs)
            check(*job);
    }
    client_close(&client);
    return 0;
}
