/* cordon --doctor: what each tier can do on this host, and how to get the rest. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/dirs.h"
#include "base/file.h"
#include "base/program.h"
#include "cgroup/cgroup.h"
#include "landlock/abi.h"
#include "launch.h"
#include "net/describe.h"
#include "vm/host.h"

static bool row(const char *tier, const char *subject, bool works, const char *detail)
{
    AUTO_TEXT struct text line = {0};
    text_addf(&line, "%-8s %-18s %-5s ", tier, subject, works ? "yes" : "no");
    text_add_printable(&line, detail);
    puts(line.data);
    return works;
}

/* Runs a program of the toolchain for real. If it fails, the error is what it said. */
static int try_program(const char *name, const char *const *arguments, struct error *error)
{
    AUTO_FREE char *path = chain_find(name, error);
    if (path == NULL)
        return -1;
    AUTO_STRLIST struct strlist argv = {0};
    strlist_add(&argv, path);
    for (; *arguments != NULL; arguments++)
        strlist_add(&argv, *arguments);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot try %s", name);
    AUTO_CLOSE int output = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid;
    int code = posix_spawn(&pid, path, &actions, NULL, argv.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (code != 0)
        return fail(error, "cannot run %s: %s", path, strerror(code));

    AUTO_TEXT struct text said = {0};
    int status = -1;
    bool heard = read_all(output, sizeof(error->text), &said) == 0;
    cleanup_close(&output);
    waitpid(pid, &status, 0);
    return status == 0 ? 0 : fail(error, "%s", heard ? str_trim(said.data) : "it failed");
}

static bool trial(const char *tier, const char *subject, const char *name,
                  const char *const *arguments, const char *success)
{
    struct error error;
    bool works = try_program(name, arguments, &error) == 0;
    return row(tier, subject, works, works ? success : error.text);
}

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void try_copy(void)
{
    struct error error;
    struct run_directory workspace = {0};
    AUTO_FREE char *parent = dirs_cache("copies", &error);
    if (parent == NULL || run_directory_make(parent, &workspace, &error) < 0) {
        row("process", "workspace copies", false, error.text);
        return;
    }
    trial("process", "workspace copies", "nswrap",
          ARGUMENTS("-p", "base", "--workspace", workspace.path, "--mode", "apply", "true"),
          "--mode discard and apply");
    run_directory_remove(&workspace);
}

static bool examine_process_tier(void)
{
    const int abi = landlock_abi();
    AUTO_FREE char *landlock =
        str_format("ABI %d of %d; llwrap --status has the detail", abi, ABI_NEWEST);
    bool works = trial("process", "Landlock", "llwrap", ARGUMENTS("-p", "base", "true"), landlock);
    works &= trial("process", "seccomp", "scwrap", ARGUMENTS("true"), "the system call filter");
    bool namespaces =
        trial("process", "namespaces", "nswrap", ARGUMENTS("-p", "base", "--loopback", "true"),
              "a private view, hide, protect and loopback");
    if (namespaces)
        try_copy();
    AUTO_TEXT struct text limits = {0};
    bool all_limits = cgroup_describe(&limits);
    row("process", "limits", all_limits, text_string(&limits));
    return works && namespaces;
}

static void examine_vm_tier(void)
{
    struct vm_finding findings[VM_FINDINGS];
    vm_host_examine(findings);
    for (size_t i = 0; i < VM_FINDINGS; i++)
        row("microVM", findings[i].subject, findings[i].works, findings[i].detail.text);
}

int doctor(void)
{
    printf("%-8s %-18s %-5s %s\n", "TIER", "FEATURE", "WORKS", "DETAIL");
    bool works = examine_process_tier();
    trial("process", "WebAssembly", "wasiwrap", ARGUMENTS("--version"), "WASI 0.2 components");
    examine_vm_tier();
    AUTO_TEXT struct text network = {0};
    bool all_network = net_describe(&network);
    row("network", "egress", all_network, text_string(&network));
    return finish_output(works ? 0 : EXIT_DENIED);
}
