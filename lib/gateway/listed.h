/* The names in /etc/hosts. A client finds their addresses without asking the gate. */
#pragma once

#include "base/strlist.h"
#include "plan/address.h"

/* Adds the canonical names that the file gives this address. It is read once. */
void listed_names(ip_address address, struct strlist *names);
