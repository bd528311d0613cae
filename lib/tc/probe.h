/* The eBPF probe on the TCP connections of a tree of processes. It lasts until it is stopped. */
#pragma once

#include <sys/types.h>

#include "tc/programs.h"

/*
 * Watches `root`, its descendants, and whatever they start, orphans included. A process that breaks
 * the rules gets `signal`, unless that is 0, before its connect returns.
 */
struct probe *probe_start(pid_t root, const struct net_rules *rules, const struct ip_list *own,
                          int signal, struct error *error);
/* The map for reports_open. */
int probe_reports(const struct probe *probe);
/* Signals each process of the tree, and returns how many there are. */
size_t probe_signal(const struct probe *probe, int signal);
void probe_stop(struct probe *probe);
