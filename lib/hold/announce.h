/* What holdwrap tells nswrap, in variables of the chain. */
#pragma once

#include "base/chain.h"

/* The absolute path of the holder's socket. */
#define HELD_SOCKET CHAIN_PREFIX "_HELD_SOCKET"
/* The real path of the copy of the workspace, if there is one. */
#define HELD_COPY CHAIN_PREFIX "_HELD_COPY"
