#pragma once

#include <stdbool.h>

long number(const char *word);

/*
 * KIND is tcp, udp, mptcp, sctp, fastopen, unix, abstract or pair; PLACE a loopback port or a name.
 */
/* send KIND PLACE: sends "hello". */
long do_send(char **args);
/* listen KIND [PLACE]: without a place, it does not bind first. */
long do_listen(char **args);
/* serve KIND PLACE FILE: writes the place it got to FILE, then copies what arrives to stdout. */
long do_serve(char **args);
