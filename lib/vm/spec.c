#include "vm/spec.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/chain.h"
#include "policy/expand.h"

#define MIB (UINT64_C(1) << 20)

/* Sets `path` to NULL if the policy does not have the key. */
static int path_of(struct policy *policy, enum key key, char **path, struct error *error)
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

static int find_rootfs(struct vm_spec *spec, struct policy *policy, struct error *error)
{
    AUTO_FREE char *path = NULL;
    if (path_of(policy, KEY_ROOTFS, &path, error) < 0)
        return -1;
    if (path == NULL)
        return fail(error, "no root image; make one with rootfsmk, and give it to --rootfs");
    if (check_image(path, error) < 0)
        return fail_at(policy_last(policy, KEY_ROOTFS), error);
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

int vm_spec_settle(struct vm_spec *spec, struct invocation *invocation, struct error *error)
{
    static const char *const vmms[] = {"firecracker", "qemu", "auto"};
    struct policy *policy = &invocation->policy;
    *spec = (struct vm_spec){
        .kernel.initrd_fd = -1,
        .vcpus = (unsigned)policy_number(policy, KEY_VCPUS, 1),
        .ram = policy_number(policy, KEY_RAM, 512 * MIB),
        .disk = policy_number(policy, KEY_DISK, 1024 * MIB),
        .effort = &invocation->effort,
    };
    AUTO_FREE char *kernel = NULL;
    if (find_rootfs(spec, policy, error) < 0 || read_tap(&spec->tap, error) < 0 ||
        vm_host_choose(vmms[policy_number(policy, KEY_VMM, 0)], &spec->vmm, error) < 0 ||
        path_of(policy, KEY_KERNEL, &kernel, error) < 0)
        return -1;
    return vm_kernel_find(kernel, &spec->kernel, error);
}

void vm_spec_free(struct vm_spec *spec)
{
    free(spec->vmm.program);
    vm_kernel_free(&spec->kernel);
    free(spec->rootfs);
    free(spec->tap.device);
    free(spec->tap.mac);
    free(spec->tap.address);
    free(spec->tap.gateway);
}
