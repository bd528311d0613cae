#include "tc/hook.h"

#include <errno.h>

#include "base/text.h"
#include "tc/filter.h"

/* BPF_TCX_INGRESS and BPF_F_BEFORE, which older headers lack. */
#define TCX_INGRESS ((enum bpf_attach_type)46)
enum {
    TCX_FIRST = 1 << 3,
    TCX_MOST = 64
};

/* The first filter to run, since another's verdict could be final. */
#define CLSACT_SLOT .sz = sizeof(struct bpf_tc_opts), .handle = 0xc0d0, .priority = 1
#define CLSACT_HOOK(device)                                                                   \
    (struct bpf_tc_hook)                                                                      \
    {                                                                                         \
        .sz = sizeof(struct bpf_tc_hook), .ifindex = (device), .attach_point = BPF_TC_INGRESS \
    }

static bool has_tcx(int device)
{
    return bpf_prog_query(device, TCX_INGRESS, 0, NULL, NULL, &(uint32_t){0}) == 0 ||
           errno != EINVAL;
}

const char *hook_kind(int device)
{
    return has_tcx(device) ? "tcx" : "clsact";
}

static int list_programs(int device, uint32_t ids[TCX_MOST], uint32_t *count)
{
    *count = TCX_MOST;
    if (has_tcx(device))
        return bpf_prog_query(device, TCX_INGRESS, 0, NULL, ids, count);
    struct bpf_tc_opts slot = {CLSACT_SLOT};
    *count = bpf_tc_query(&CLSACT_HOOK(device), &slot) == 0;
    ids[0] = slot.prog_id;
    return *count == 1 || errno == ENOENT || errno == EINVAL ? 0 : -1;
}

int hook_find(int device, struct tc_filter *filter, struct error *error)
{
    uint32_t ids[TCX_MOST] = {0};
    uint32_t count;
    *filter = FILTER_NONE;
    programs_prepare();
    int result = list_programs(device, ids, &count);
    for (uint32_t i = 0; result == 0 && i < count; i++) {
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(ids[i]);
        struct bpf_prog_info info = {0};
        result =
            program < 0 ? -1 : bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof(info)});
        if (result == 0 && str_equal(info.name, FILTER_NAME))
            return tc_filter_reopen(filter, fd_take(&program), error) < 0 ? -1 : 1;
    }
    if (result == 0)
        return 0;
    error_set_errno(error, "cannot list the TC programs");
    return error->code == EPERM ? fail_advise(error, "it takes root") : -1;
}

static int attach_tcx(int device, int program, int previous)
{
    const struct bpf_prog_attach_opts options = {
        .sz = sizeof(options),
        .flags = previous < 0 ? TCX_FIRST : BPF_F_REPLACE,
        .replace_prog_fd = previous < 0 ? 0 : previous,
    };
    return bpf_prog_attach_opts(program, device, TCX_INGRESS, &options);
}

int hook_attach(int device, int program, int previous, struct error *error)
{
    programs_prepare();
    int result = attach_tcx(device, program, previous);
    /* The kernel knows no such type. */
    if (result < 0 && errno == EINVAL) {
        struct bpf_tc_opts slot = {CLSACT_SLOT, .prog_fd = program, .flags = BPF_TC_F_REPLACE};
        result = bpf_tc_hook_create(&CLSACT_HOOK(device));
        if (result == 0 || result == -EEXIST)
            result = bpf_tc_attach(&CLSACT_HOOK(device), &slot);
    }
    return result < 0 ? fail_errno(error, "cannot attach the TC program") : 0;
}

int hook_detach(int device, int program, struct error *error)
{
    int result = has_tcx(device)
                     ? bpf_prog_detach2(program, device, TCX_INGRESS)
                     : bpf_tc_detach(&CLSACT_HOOK(device), &(struct bpf_tc_opts){CLSACT_SLOT});
    return result < 0 ? fail_errno(error, "cannot detach the TC program") : 0;
}
