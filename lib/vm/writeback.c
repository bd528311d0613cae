#include "vm/writeback.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/packet.h"
#include "base/program.h"
#include "chain/limits.h"

/* The request is one byte of these. */
enum {
    MAY_APPLY = 1 << 0,
    MAY_KEEP = 1 << 1,
};

static void ignore_signal(void *context, struct caught signal)
{
    (void)context, (void)signal;
}

static int serve(int line, struct handover handover, const struct session *session, int limits)
{
    const struct vmm *vmm = &session->vmm;
    int of_vm[] = {vmm->pool, vmm->console.fd, vmm->guest_socket, vmm->monitor.fd};
    for (size_t i = 0; i < COUNT_OF(of_vm); i++)
        cleanup_close(&of_vm[i]);
    prctl(PR_SET_NAME, "cordon-deputy");

    uint8_t request;
    if (packet_receive(line, &(struct packet){.bytes = &request, .size = 1}, 0) <= 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != session->signals.parent)
        return EXIT_REFUSED;
    /* What the process group was sent until now was for the command. */
    relay_all(session->signals.signals, ignore_signal, NULL);
    limits_ask(limits, LIMITS_LEAVE);
    handover.has_failed = handover.apply && !(request & MAY_APPLY);
    handover.apply = handover.apply && (request & MAY_APPLY);
    if (!(request & MAY_KEEP))
        handover.keeps = NULL;
    return handover_run(&handover, &session->signals);
}

int writeback_start(struct writeback *writeback, const struct handover *handover,
                    const struct session *session, int limits, struct error *error)
{
    int ends[2];
    if (packet_pair(ends, false, error) < 0)
        return -1;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const pid_t pid = fork();
    if (pid < 0)
        return fail_errno(error, "cannot start a process");
    if (pid == 0) {
        close(ours);
        _exit(serve(theirs, *handover, session, limits));
    }
    *writeback = (struct writeback){.pid = pid, .line = fd_take(&ours)};
    return 0;
}

int writeback_run(struct writeback *writeback, const struct handover *handover, struct error *error)
{
    uint8_t request = (handover->apply ? MAY_APPLY : 0) | (handover->keeps ? MAY_KEEP : 0);
    struct child child;
    if (child_prepare(&child, error) < 0)
        return -1;
    AUTO_CLOSE int signals = child.signals;
    if (packet_send(writeback->line, &(struct packet){.bytes = &request, .size = 1}, 0) < 0)
        return fail(error, "the process that was to write back has been killed");
    child.pid = writeback->pid;
    child_wait(&child, -1);
    close(writeback->line);
    *writeback = (struct writeback){0};
    if (child_restore_signals(&child, error) < 0)
        return -1;
    const int status = child_finish(&child, exit_status_of(child.wait_status));
    return WIFSIGNALED(child.wait_status)
               ? fail(error, "signal %d ended the write-back", WTERMSIG(child.wait_status))
               : status;
}

void writeback_close(struct writeback *writeback)
{
    if (writeback->pid == 0)
        return;
    /* Closing would not do, since a later child may have a copy. */
    shutdown(writeback->line, SHUT_RDWR);
    close(writeback->line);
    waitpid(writeback->pid, NULL, 0);
    *writeback = (struct writeback){0};
}
