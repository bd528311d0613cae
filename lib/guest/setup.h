/* What only the host knows, or what differs each time a machine wakes: time, entropy, network. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/*
 * Takes a setup request, which may be repeated. Beside the keys in channel/request.h:
 *
 *   restored=  the machine was set up before it was saved
 *   boot-id=   something may have read its boot id by then, so it needs another
 *   offline=   it was saved with a network, and has none now
 *   settle=    only write everything out to the disks, and answer with one byte
 */
MUST_CHECK int setup_machine(const struct text *request, struct error *error);

enum {
    SETUP_BLOCK = 512
};

/* Takes one that comes on the channel by itself, padded with zeroes to SETUP_BLOCK bytes. */
MUST_CHECK int setup_receive(int channel, struct error *error);
