/*
 * What a guest is told before its first command: the time, entropy, and its network.
 *
 * That is a job like any other, but for a guest that dials anew after a restore. There it is the
 * first thing on the channel, and init acts on it by itself: in a fresh clone, a process more costs
 * a fault for every page that it touches.
 */
#pragma once

#include "base/text.h"
#include "vm/spec.h"

enum {
    /*
     * The guest's clock lags by up to the time that setting it took. Beyond this it is set again.
     */
    WAKE_LATE_MS = 1000
};

/* `is_resumed` says that the machine itself goes on after it was saved, and is no clone. */
MUST_CHECK int wake_describe(const struct vm_spec *spec, bool is_resumed, struct text *request,
                             struct error *error);
/* For a channel that has just been accepted. */
MUST_CHECK int wake_send(const struct vm_spec *spec, bool is_resumed, int channel,
                         struct error *error);
