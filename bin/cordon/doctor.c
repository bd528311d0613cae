/* cordon --doctor: what each tier can do on this host, and how to get the rest. */
#include <stdio.h>

#include "base/dirs.h"
#include "base/json.h"
#include "base/program.h"
#include "base/tool.h"
#include "cgroup/cgroup.h"
#include "confine/landlock.h"
#include "launch.h"
#include "net/describe.h"
#include "ns/nest.h"
#include "vm/host.h"

static bool prints_json;

static bool row(const char *tier, const char *subject, bool works, const char *detail)
{
    AUTO_TEXT struct text line = {0};
    if (prints_json) {
        json_begin_object(&line, NULL);
        json_add_string(&line, "tier", tier);
        json_add_string(&line, "feature", subject);
        json_add_bool(&line, "works", works);
        json_add_string(&line, "detail", detail);
        json_end_object(&line);
    } else {
        text_addf(&line, "%-8s %-18s %-5s ", tier, subject, works ? "yes" : "no");
        text_add_printable(&line, detail);
    }
    puts(line.data);
    return works;
}

/* Runs a program of the toolchain for real. If it fails, the row has what it said. */
static bool trial(const char *tier, const char *subject, char *const *words, const char *success)
{
    struct error error;
    bool works = tool_try(words, NULL, &error) == 0;
    return row(tier, subject, works, works ? success : error.text);
}

#define WORDS(...) ((char *const[]){__VA_ARGS__, NULL})

static void try_copy(void)
{
    struct error error;
    struct run_directory workspace = {0};
    AUTO_FREE char *parent = dirs_cache("copies", &error);
    if (parent == NULL || run_directory_make(parent, &workspace, &error) < 0) {
        row("process", "workspace copies", false, error.text);
        return;
    }
    trial("process", "workspace copies",
          WORDS("nswrap", "-p", "base", "--workspace", workspace.path, "--mode", "apply", "true"),
          "--mode discard and apply");
    run_directory_remove(&workspace);
}

static bool try_namespaces(void)
{
    const bool works =
        trial("process", "namespaces", WORDS("nswrap", "-p", "base", "--loopback", "true"),
              "a private view, hide, protect and loopback");
    if (works)
        try_copy();
    return works;
}

static bool try_nesting(void)
{
    const bool works =
        trial("process", "namespaces", WORDS("nswrap", "-p", "default", "llwrap", "scwrap", "true"),
              "those of the sandbox around this one, which a run here narrows");
    row("process", "workspace copies", false, "not inside a sandbox; give --mode to the outer one");
    return works;
}

static bool examine_process_tier(bool is_nested)
{
    const int abi = landlock_abi();
    AUTO_FREE char *landlock =
        str_format("ABI %d of %d; llwrap --status has the detail", abi, ABI_NEWEST);
    bool works = trial("process", "Landlock", WORDS("llwrap", "-p", "base", "true"), landlock);
    works &= trial("process", "seccomp", WORDS("scwrap", "true"), "the system call filter");
    const bool namespaces = is_nested ? try_nesting() : try_namespaces();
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

static void examine_storage(void)
{
    struct error error;
    AUTO_TEXT struct text said = {0};
    const struct tool_call call = {WORDS("cordon-gc", "total"), .output = &said, .errors = &said};
    const int status = tool_capture(&call, &error);
    AUTO_FREE char *detail = str_copy(status < 0 ? error.text : text_string(&said));
    row("all", "stored files", status == 0, str_trim(detail));
}

int doctor(bool json)
{
    prints_json = json;
    if (!json)
        printf("%-8s %-18s %-5s %s\n", "TIER", "FEATURE", "WORKS", "DETAIL");
    const bool is_nested = nest_is_around();
    bool works = examine_process_tier(is_nested);
    trial("process", "WebAssembly", WORDS("wasiwrap", "--version"), "WASI 0.2 components");
    examine_vm_tier();
    AUTO_TEXT struct text network = {0};
    if (is_nested)
        text_add(&network, "no gate can be made inside a sandbox; run the outer one with --allow");
    bool all_network = !is_nested && net_describe(&network);
    row("network", "egress", all_network, text_string(&network));
    examine_storage();
    return finish_output(works ? 0 : EXIT_DENIED);
}
