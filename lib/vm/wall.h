/* What a process gives up once its VMM has started, before it reads anything from the VM. */
#pragma once

#include "vm/session.h"
#include "vm/share.h"

/*
 * It can then drive the session and end the VM, and read the `shares` unless that is NULL. It can
 * run no program and open no socket. With shares, it may be called once more without them.
 */
MUST_CHECK int vm_wall_raise(const struct session *session, const struct shares *shares,
                             struct error *error);
/* For one that must still write back by itself: root keeps only its capabilities over files. */
MUST_CHECK int vm_wall_drop_capabilities(struct error *error);
