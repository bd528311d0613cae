/* The grammar of a network rule: NAME, *.NAME, ADDRESS or ADDRESS/BITS, then :PORT or 443. */
#pragma once

#include "policy/keys.h"

/* Leaves the host, in lower case and without a final dot, in value, and the port in number. */
value_check check_host;
