#include "net/describe.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/file.h"

enum {
    LONGEST_COMPLAINT = 4096
};

/* Only a real attempt shows what works. With no rules, it sends nothing anywhere. */
static bool attempt(const char *egressctl, const char *option, struct text *complaint)
{
    AUTO_STRLIST struct strlist argv = {0};
    strlist_add_split(&argv, "egressctl run --upstream-proxy none", ' ');
    strlist_add_split(&argv, option, ' ');
    strlist_add(&argv, "true");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;

    posix_spawn_file_actions_t actions;
    pid_t pid = -1;
    int status = -1;
    posix_spawn_file_actions_init(&actions);
    if (posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO) != 0 ||
        posix_spawn(&pid, egressctl, &actions, NULL, argv.items, environ) != 0)
        pid = -1;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    bool heard = read_all(ends[0], LONGEST_COMPLAINT, complaint) == 0;
    close(ends[0]);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0 && heard;
}

static void add_complaint(struct text *line, struct text *complaint)
{
    const char *text = complaint->length ? str_trim(complaint->data) : "egressctl did not start";
    text_add_printable(line,
                       str_after(text, "egressctl: ") ? str_after(text, "egressctl: ") : text);
}

bool net_describe(struct text *line)
{
    struct error error;
    AUTO_FREE char *egressctl = chain_find("egressctl", &error);
    AUTO_TEXT struct text complaint = {0};
    if (egressctl == NULL) {
        text_add_printable(line, error.text);
        return false;
    }
    if (!attempt(egressctl, "", &complaint)) {
        add_complaint(line, &complaint);
        return false;
    }
    text_truncate(&complaint, 0);
    if (attempt(egressctl, "--tap", &complaint)) {
        text_add(line, "DNS gate and gateway, for processes and guests");
        text_add(line, geteuid() == 0 ? "" : "; as root, also eBPF on a guest's TAP");
    } else {
        text_add(line, "DNS gate and gateway for processes; not for guests: ");
        add_complaint(line, &complaint);
    }
    return true;
}
