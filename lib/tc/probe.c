#include "tc/probe.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <watch.skel.h>

#include "base/file.h"

enum {
    STATUS_SIZE = 1 << 20
};

struct probe {
    struct watch_bpf *skeleton;
    /* Its keys are pidfds. */
    int members;
};

static int open_process(long pid)
{
    return pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}

static bool is_member(const struct probe *probe, int process)
{
    return process >= 0 && bpf_map_lookup_elem(probe->members, &process, &(uint32_t){0}) == 0;
}

static int enrol(const struct probe *probe, int process)
{
    return bpf_map_update_elem(probe->members, &process, &(uint32_t){0}, BPF_ANY);
}

static long parent_of(const char *pid)
{
    AUTO_FREE char *path = str_format("/proc/%s/status", pid);
    AUTO_TEXT struct text status = {0};
    struct error ignored;
    const char *line = file_read(AT_FDCWD, path, STATUS_SIZE, &status, &ignored) == 0
                           ? strstr(text_string(&status), "\nPPid:")
                           : NULL;
    return line ? strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

/* The probe follows forks from now on. This finds the processes that were there before it. */
static int enrol_descendants(const struct probe *probe, struct error *error)
{
    for (bool grew = true; grew;) {
        AUTO_STRLIST struct strlist pids = {0};
        if (directory_list(AT_FDCWD, "/proc", &pids, error) < 0)
            return -1;
        grew = false;
        vec_each (pid, &pids) {
            AUTO_CLOSE int process = open_process(strtol(*pid, NULL, 10));
            if (process < 0 || is_member(probe, process))
                continue;
            AUTO_CLOSE int parent = open_process(parent_of(*pid));
            grew |= is_member(probe, parent) && enrol(probe, process) == 0;
        }
    }
    return 0;
}

static int arm(struct probe *probe, pid_t root, const struct net_table *table, int signal,
               struct error *error)
{
    AUTO_CLOSE int process = open_process(root);
    if (process < 0)
        return fail_errno(error, "cannot watch process %d", root);
    programs_prepare();
    probe->skeleton = watch_bpf__open();
    if (probe->skeleton == NULL)
        return fail_errno(error, "cannot open the probe");
    PROGRAM_FIT(probe->skeleton, table);
    probe->skeleton->rodata->violation_signal = (uint32_t)signal;
    if (program_load(probe->skeleton->obj, table, "the probe", error) < 0)
        return access("/sys/kernel/btf/vmlinux", F_OK) < 0
                   ? fail_advise(error, "it needs a kernel with BTF")
                   : -1;
    probe->members = bpf_map__fd(probe->skeleton->maps.members);
    if (watch_bpf__attach(probe->skeleton) < 0)
        return fail_errno(error, "cannot attach the probe");
    if (enrol(probe, process) < 0)
        return fail_errno(error, "cannot watch process %d", root);
    return enrol_descendants(probe, error);
}

struct probe *probe_start(pid_t root, const struct net_rules *rules, const struct ip_list *own,
                          int signal, struct error *error)
{
    struct probe *probe = mem_alloc(sizeof(*probe));
    struct net_table table;
    net_table_build(&table, rules, own);
    int result = arm(probe, root, &table, signal, error);
    net_table_free(&table);
    if (result == 0)
        return probe;
    probe_stop(probe);
    return NULL;
}

int probe_reports(const struct probe *probe)
{
    return bpf_map__fd(probe->skeleton->maps.reports);
}

size_t probe_signal(const struct probe *probe, int signal)
{
    AUTO_STRLIST struct strlist pids = {0};
    struct error ignored;
    size_t count = 0;
    if (directory_list(AT_FDCWD, "/proc", &pids, &ignored) < 0)
        return 0;
    vec_each (pid, &pids) {
        long number = strtol(*pid, NULL, 10);
        AUTO_CLOSE int process = number == getpid() ? -1 : open_process(number);
        /* A pidfd is readable once its process has ended. */
        if (is_member(probe, process) && poll(&(struct pollfd){process, POLLIN, 0}, 1, 0) == 0) {
            syscall(SYS_pidfd_send_signal, process, signal, NULL, 0);
            count++;
        }
    }
    return count;
}

void probe_stop(struct probe *probe)
{
    if (probe != NULL)
        watch_bpf__destroy(probe->skeleton);
    free(probe);
}
