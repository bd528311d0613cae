#include "tc/xdp.h"

#include <linux/if_link.h>

#include "base/text.h"
#include "tc/filter.h"

struct occupants {
    /* egressctl's program or -1, and its XDP_FLAGS_*_MODE. */
    int program;
    uint32_t mode;
    /* The id of another's program, or 0. */
    uint32_t stranger;
};

static void occupants_close(struct occupants *occupants)
{
    cleanup_close(&occupants->program);
}

#define AUTO_OCCUPANTS __attribute__((cleanup(occupants_close)))

static int find(int device, struct occupants *found, struct error *error)
{
    *found = (struct occupants){.program = -1};
    struct bpf_xdp_query_opts query = {.sz = sizeof(query)};
    programs_prepare();
    if (bpf_xdp_query(device, 0, &query) < 0)
        return fail_errno(error, "cannot list the XDP programs");
    const struct {
        uint32_t id, mode;
    } slots[] = {
        {query.drv_prog_id, XDP_FLAGS_DRV_MODE},
        {query.skb_prog_id, XDP_FLAGS_SKB_MODE},
        {query.hw_prog_id, XDP_FLAGS_HW_MODE},
    };
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        if (slots[i].id == 0)
            continue;
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(slots[i].id);
        struct bpf_prog_info info = {0};
        if (program < 0 || bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof(info)}) < 0)
            return fail_errno(error, "cannot examine the XDP program");
        if (found->program < 0 && str_equal(info.name, FILTER_XDP_NAME)) {
            found->program = fd_take(&program);
            found->mode = slots[i].mode;
        } else {
            found->stranger = slots[i].id;
        }
    }
    return 0;
}

static int find_ours_alone(int device, struct occupants *found, struct error *error)
{
    if (find(device, found, error) < 0)
        return -1;
    if (found->stranger == 0)
        return 0;
    return fail(error,
                "the device has another XDP program, with id %u; remove it, or use --hook tc",
                found->stranger);
}

/* The kernel refuses if the program that was found is no longer there. -1 removes it. */
static int replace(int device, const struct occupants *found, int program)
{
    const struct bpf_xdp_attach_opts options = {.sz = sizeof(options),
                                                .old_prog_fd = found->program};
    return bpf_xdp_attach(device, program, found->mode, &options);
}

static int add(int device, int program, uint32_t mode)
{
    return bpf_xdp_attach(device, program, mode | XDP_FLAGS_UPDATE_IF_NOEXIST, NULL);
}

int xdp_check_free(int device, struct error *error)
{
    AUTO_OCCUPANTS struct occupants found;
    return find_ours_alone(device, &found, error);
}

int xdp_attach(int device, int program, struct error *error)
{
    AUTO_OCCUPANTS struct occupants found;
    if (find_ours_alone(device, &found, error) < 0)
        return -1;
    if (found.program >= 0 ? replace(device, &found, program) == 0
                           : add(device, program, XDP_FLAGS_DRV_MODE) == 0 ||
                                 add(device, program, XDP_FLAGS_SKB_MODE) == 0)
        return 0;
    return fail_errno(error, "cannot attach the XDP program");
}

int xdp_detach(int device, struct error *error)
{
    AUTO_OCCUPANTS struct occupants found;
    if (find(device, &found, error) < 0)
        return -1;
    if (found.program < 0)
        return 0;
    return replace(device, &found, -1) < 0 ? fail_errno(error, "cannot detach the XDP program") : 1;
}

int xdp_mode(int device, const char **mode, struct error *error)
{
    AUTO_OCCUPANTS struct occupants found;
    if (find(device, &found, error) < 0)
        return -1;
    *mode = found.program < 0 ? NULL : found.mode == XDP_FLAGS_SKB_MODE ? "generic" : "native";
    return 0;
}
