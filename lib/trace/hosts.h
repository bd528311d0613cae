/* Verdicts on hosts: what the gate would decide, and what its events say that it did. */
#pragma once

#include "net/decide.h"
#include "trace/ruling.h"

/*
 * Looks no name up, and sends nothing. `in_vm` says that the command is a guest. Unless `asked` is
 * NULL, its method and path are judged too, and the secrets are looked for, which takes another
 * program.
 */
MUST_CHECK int hosts_judge(const struct plan *plan, const struct net_target *target,
                           const struct host_rule *asked, bool in_vm, struct ruling *ruling,
                           struct error *error);

struct gate_event {
    /* HOST or HOST:PORT, and the host alone. The caller frees them. */
    char *subject;
    char *host;
    bool is_lookup;
    bool is_request;
    /* Its cure is the narrowest line that allows this, even where it was allowed. */
    struct ruling ruling;
};

/* False if the line is no decision of egressctl's. Does no I/O. */
bool hosts_read_event(const char *line, struct gate_event *event);

/* Whether a TCP server has a port in the network namespace of a process. */
bool hosts_is_listening(pid_t process, uint16_t port);
bool hosts_is_loopback(ip_address address);
