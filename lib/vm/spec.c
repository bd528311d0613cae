#include "vm/spec.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/chain.h"
#include "policy/expand.h"

#define MIB (UINT64_C(1) << 20)

int vm_spec_path(struct policy *policy, enum key key, char **path, struct error *error)
{
    const struct rule *rule = policy_last(policy, key);
    struct text expanded = {0};
    int result = rule ? expand_path(policy, rule, &expanded, error) : 0;
    *path = expanded.data;
    return result < 0 ? -1 : 0;
}

/* Only so that the commonest mistake, a tar in the image's place, is named before a boot. */
static int check_image(const char *path, struct error *error)
{
    enum {
        MAGIC_OFFSET = 1080
    };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char magic[2] = {0};
    if (fd < 0 || pread(fd, magic, sizeof(magic), MAGIC_OFFSET) < 0)
        error_set_errno(error, "cannot read the root image %s", path);
    else if (memcmp(magic, "\x53\xef", sizeof(magic)) != 0)
        error_set(error, "%s is not an ext4 image", path);
    else
        return 0;
    return fail_advise(error, "rootfsmk makes one");
}

int vm_spec_find_rootfs(struct vm_spec *spec, struct policy *policy, const char *otherwise,
                        struct error *error)
{
    AUTO_FREE char *named = NULL;
    if (vm_spec_path(policy, KEY_ROOTFS, &named, error) < 0)
        return -1;
    const char *path = named ? named : otherwise;
    if (path == NULL)
        return fail(error, "no root image; make one with rootfsmk, and give it to --rootfs");
    if (check_image(path, error) < 0)
        return named ? fail_at(policy_last(policy, KEY_ROOTFS), error) : -1;
    spec->rootfs = realpath(path, NULL);
    return spec->rootfs ? 0 : fail_errno(error, "cannot resolve %s", path);
}

/* The fields go into QEMU's options, so they are held to the letters that they need. */
static int read_tap(struct tap *tap, struct error *error)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEF0123456789,.:/-_";
    const char *announced = getenv("CORDON_TAP");
    if (announced == NULL || !chain_has(CHAIN_EGRESSCTL))
        return 0;
    AUTO_STRLIST struct strlist fields = {0};
    strlist_add_split(&fields, announced, ',');
    if (fields.count != 4 || announced[strspn(announced, plain)] != '\0')
        return fail(error, "CORDON_TAP is not DEVICE,MAC,ADDRESS/PREFIX,GATEWAY");
    *tap = (struct tap){str_copy(fields.items[0]), str_copy(fields.items[1]),
                        str_copy(fields.items[2]), str_copy(fields.items[3])};
    return 0;
}

const char *vm_spec_vmm_name(const struct policy *policy, const char *otherwise)
{
    static const char *const vmms[] = {"firecracker", "qemu", "auto"};
    const struct rule *rule = policy_last(policy, KEY_VMM);
    return rule ? vmms[rule->number] : otherwise;
}

int vm_spec_begin(struct vm_spec *spec, struct invocation *invocation, struct error *error)
{
    const struct policy *policy = &invocation->policy;
    *spec = VM_SPEC_EMPTY;
    spec->vcpus = (unsigned)policy_number(policy, KEY_VCPUS, 1);
    spec->ram = policy_number(policy, KEY_RAM, 512 * MIB);
    spec->disk = policy_number(policy, KEY_DISK, 1024 * MIB);
    spec->effort = &invocation->effort;
    const int result = read_tap(&spec->tap, error);
    spec->network = spec->tap.device != NULL;
    return result;
}

int vm_spec_settle(struct vm_spec *spec, struct invocation *invocation, struct error *error)
{
    struct policy *policy = &invocation->policy;
    AUTO_FREE char *kernel = NULL;
    if (vm_spec_begin(spec, invocation, error) < 0 ||
        vm_spec_find_rootfs(spec, policy, NULL, error) < 0 ||
        vm_host_choose(vm_spec_vmm_name(policy, "firecracker"), &spec->vmm, error) < 0 ||
        vm_spec_path(policy, KEY_KERNEL, &kernel, error) < 0)
        return -1;
    return vm_kernel_find(kernel, &spec->kernel, error);
}

void vm_spec_drop_tap(struct vm_spec *spec)
{
    free(spec->tap.device);
    free(spec->tap.mac);
    free(spec->tap.address);
    free(spec->tap.gateway);
    spec->tap = (struct tap){0};
}

void vm_spec_free(struct vm_spec *spec)
{
    free(spec->vmm.program);
    vm_kernel_free(&spec->kernel);
    free(spec->rootfs);
    vm_spec_drop_tap(spec);
    snapshot_close(spec->snapshot);
    lease_close(&spec->lease);
    for (size_t i = 0; i < COUNT_OF(spec->parts); i++)
        cleanup_close(&spec->parts[i]);
    *spec = VM_SPEC_EMPTY;
}
