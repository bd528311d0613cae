/*
 * The two ends of one stream of a job: a sender turns a descriptor into frames, and a receiver
 * turns frames into writes. Both own their descriptor, and both sides of a channel use both.
 */
#pragma once

#include "channel/channel.h"

/* How to use a descriptor without waiting, and without changing flags that others may share. */
enum manner {
    MANNER_PLAIN,
    MANNER_SOCKET,
    MANNER_REOPEN
};

/*
 * Opens a pipe or terminal anew, not to block. Fails for another user's, and a terminal's master.
 */
int stream_reopen(int fd, int access);

struct sender {
    uint16_t job;
    uint8_t stream;
    /* -1 once there is nothing more to read. */
    int fd;
    enum manner manner;
    uint32_t credit;
    /* Leave the descriptor alone for now. */
    bool paused;
    /* Stop at the first read that would wait, or after `last_bytes`. */
    bool draining;
    size_t last_bytes;
    bool reader_gone;
    /* The errno of the read that failed, or 0. */
    int failure;
    /* END has been sent. */
    bool ended;
};

/* With a descriptor of -1 the stream is empty. */
struct sender sender_make(uint16_t job, uint8_t stream, int fd);
/* Ends the stream after what its pipe or terminal holds now, though writers remain. */
void sender_drain(struct sender *sender);
/* Takes CREDIT or CLOSE. */
MUST_CHECK int sender_take(struct sender *sender, const struct frame *frame, struct error *error);
void sender_watch(const struct sender *sender, struct channel *channel, struct watch *watch);
void sender_step(struct sender *sender, struct channel *channel, const struct watch *watch);

struct receiver {
    uint16_t job;
    uint8_t stream;
    int fd;
    enum manner manner;
    /* The most that one write takes without waiting. */
    size_t write_size;
    /* Writing more than this fails with EFBIG. */
    uint64_t allowance;
    /* The errno of the write that failed, or 0. */
    int failure;
    bool close_sent;
    /* END has arrived. */
    bool ended;
    /* A ring of FRAME_WINDOW bytes. */
    uint8_t *ring;
    uint32_t start;
    uint32_t held;
    /* Written, but not yet granted again. */
    uint32_t owed;
};

struct receiver receiver_make(uint16_t job, uint8_t stream, int fd);
void receiver_free(struct receiver *receiver);
/* Takes DATA or END. Does no I/O. */
MUST_CHECK int receiver_take(struct receiver *receiver, const struct frame *frame,
                             struct error *error);
void receiver_watch(const struct receiver *receiver, struct watch *watch);
void receiver_step(struct receiver *receiver, struct channel *channel, const struct watch *watch);
/* Whether everything that has arrived is written, or never can be. */
bool receiver_idle(const struct receiver *receiver);
