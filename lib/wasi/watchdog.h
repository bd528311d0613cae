/*
 * A thread that ends the run when its time is up, or when its jail stops hiding what it should.
 *
 * Ending the process stops a guest whatever it is doing, and costs its code nothing. Where the
 * process is to go on, the guest is interrupted instead, and the process ends only if that has had
 * no effect a second later: an interruption does not wake a guest that waits in a WASI call.
 */
#pragma once

#include <pthread.h>

#include "wasi/guest.h"
#include "wasi/jail.h"

struct watchdog {
    const struct guest *guest;
    const struct jail *jail;
    int timer;
    pthread_mutex_t lock;
    bool interrupted;
};

/* Starts no thread if there is nothing to watch. Call it behind the wall, which threads inherit. */
MUST_CHECK int watchdog_start(struct watchdog *watchdog, const struct guest *guest,
                              const struct jail *jail, struct error *error);
/* Around each instance. Disarming tells whether the guest was interrupted. */
MUST_CHECK int watchdog_arm(struct watchdog *watchdog, struct error *error);
bool watchdog_disarm(struct watchdog *watchdog);
/* Before the last event, of which there must be one. */
void watchdog_retire(struct watchdog *watchdog);
