/* What `attach` needs to know of the user's device and of the host's addresses. */
#pragma once

#include "net/table.h"

/* Returns the index of a device that carries Ethernet frames. */
MUST_CHECK int device_find(const char *name, struct error *error);
MUST_CHECK int link_add_source(struct link_config *link, struct ip_prefix prefix,
                               struct error *error);
/*
 * Lists the host's addresses in `own`, and notes the device's in `link`. If `link` has no source
 * yet, the guest may be anywhere on the device's subnets.
 */
MUST_CHECK int device_survey(const char *name, struct link_config *link, struct ip_list *own,
                             struct error *error);
/* The host's addresses alone. */
MUST_CHECK int host_addresses(struct ip_list *own, struct error *error);
