#include "vm/wall.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/privilege.h"
#include "confine/confine.h"

/* It forks to pack a tree, and to leave the VMM's end to another process. */
#define PROCESS_CALLS "clone set_robust_list wait4 prctl getppid getpgrp getpgid pidfd_open"
#define SOCKET_CALLS "accept4 connect shutdown sendto sendmsg recvfrom recvmsg"
#define SESSION_CALLS \
    "@io @files @events @signals @time memfd_create " PROCESS_CALLS " " SOCKET_CALLS

/* A terminal or a FIFO is opened again, so that the caller's own descriptor stays blocking. */
static void allow_streams(struct confine_rules *rules)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
        if (fstat(fd, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)))
            confine_allow(rules, path, fd == STDIN_FILENO ? ACCESS_READ : ACCESS_WRITE);
    }
}

/* Removing a directory takes a right on its parent. */
static void allow_removing(struct confine_rules *rules, const char *directory)
{
    AUTO_FREE char *parent = directory ? path_parent(directory) : NULL;
    confine_allow(rules, parent, ACCESS_READ | ACCESS_WRITE);
}

int vm_wall_raise(const struct session *session, const struct shares *shares, struct error *error)
{
    const struct vmm *vmm = &session->vmm;
    AUTO_CONFINE struct confine_rules rules = {
        .calls = shares ? SESSION_CALLS " " CONFINE_AGAIN_CALLS : SESSION_CALLS,
        .overrides_modes = true,
        .signals_children = true,
    };
    allow_streams(&rules);
    confine_allow(&rules, vmm->directory.path, ACCESS_CONNECT);
    allow_removing(&rules, vmm->directory.path);
    for (size_t i = 0; vmm->has_cgroup && i < CONTROLLER_COUNT; i++)
        allow_removing(&rules, vmm->cgroup.nodes[i].path);
    if (shares != NULL) {
        confine_allow(&rules, shares->workspace, ACCESS_READ);
        vec_each (path, &shares->read_only)
            confine_allow(&rules, *path, ACCESS_READ);
    }
    return confine(&rules, session->spec->effort, error) < 0
               ? fail_prefix(error, "cannot confine itself")
               : 0;
}

int vm_wall_drop_capabilities(struct error *error)
{
    return privilege_keep_only(CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) |
                                   CAP_TO_MASK(CAP_FOWNER) | CAP_TO_MASK(CAP_FSETID),
                               error);
}
