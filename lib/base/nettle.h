/* One way to call Nettle's digest functions, which lost their length in version 4. */
#pragma once

#include <nettle/version.h>

/* `out` is an array of the whole digest's size. */
#if NETTLE_VERSION_MAJOR >= 4
#define NETTLE_DIGEST(function, state, out) function(state, out)
#else
#define NETTLE_DIGEST(function, state, out) function(state, sizeof(out), out)
#endif
