#include "confine/oci.h"

#include <errno.h>
#include <json.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

struct word {
    const char *name;
    uint32_t value;
};

static const struct word actions[] = {
    {"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
    {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)},
    {"SCMP_ACT_KILL", SCMP_ACT_KILL},
    {"SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD},
    {"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
    {"SCMP_ACT_TRAP", SCMP_ACT_TRAP},
    {"SCMP_ACT_TRACE", SCMP_ACT_TRACE(0)},
    {"SCMP_ACT_LOG", SCMP_ACT_LOG},
    {NULL},
};

static const struct word operators[] = {
    {"SCMP_CMP_NE", SCMP_CMP_NE},
    {"SCMP_CMP_LT", SCMP_CMP_LT},
    {"SCMP_CMP_LE", SCMP_CMP_LE},
    {"SCMP_CMP_EQ", SCMP_CMP_EQ},
    {"SCMP_CMP_GE", SCMP_CMP_GE},
    {"SCMP_CMP_GT", SCMP_CMP_GT},
    {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ},
    {NULL},
};

static const struct word load_flags[] = {
    {"SECCOMP_FILTER_FLAG_TSYNC", SECCOMP_FILTER_FLAG_TSYNC},
    {"SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG},
    {"SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW},
    /* It concerns only a listener, and there is none. */
    {"SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV", 0},
    {NULL},
};

/* This machine's name in "arches" and in "archMap", and the other ABIs that it can run. */
#ifdef __x86_64__
#define GO_ARCH "amd64"
#define NATIVE_ARCH "SCMP_ARCH_X86_64"
static const struct word other_abis[] = {{"SCMP_ARCH_X86", SCMP_ARCH_X86},
                                         {"SCMP_ARCH_X32", SCMP_ARCH_X32}};
#else
#define GO_ARCH "arm64"
#define NATIVE_ARCH "SCMP_ARCH_AARCH64"
static const struct word other_abis[] = {{"SCMP_ARCH_ARM", SCMP_ARCH_ARM}};
#endif

enum {
    LAST_ERRNO = 4095
};

/* Reading goes on after an error, harmlessly; the first error is kept and nothing is compiled. */
struct reader {
    scmp_filter_ctx context;
    uint32_t default_action;
    /* What comes before the program that libseccomp makes. */
    bpf_code *code;
    /* The highest call that a rule names, for this ABI and then for each of other_abis. */
    int highest[1 + COUNT_OF(other_abis)];
    bool failed;
    struct error *error;
};

#define reject(reader, ...)     \
    ((reader)->failed ? (void)0 \
                      : ((reader)->failed = true, error_set((reader)->error, __VA_ARGS__)))

static json_object *typed(struct reader *reader, json_object *value, json_type type,
                          const char *key)
{
    if (json_object_is_type(value, type))
        return value;
    reject(reader, "\"%s\" needs a JSON %s", key, json_type_to_name(type));
    return NULL;
}

/* NULL if it is missing or null. */
static json_object *member(struct reader *reader, json_object *object, const char *key,
                           json_type type)
{
    json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return value ? typed(reader, value, type, key) : NULL;
}

static size_t length_of(json_object *array)
{
    return array ? json_object_array_length(array) : 0;
}

static const char *string_at(struct reader *reader, json_object *array, size_t index,
                             const char *key)
{
    json_object *item =
        typed(reader, json_object_array_get_idx(array, index), json_type_string, key);
    return item ? json_object_get_string(item) : "";
}

static const char *string_of(struct reader *reader, json_object *object, const char *key)
{
    json_object *value = member(reader, object, key, json_type_string);
    return value ? json_object_get_string(value) : "";
}

static uint64_t number_of(struct reader *reader, json_object *object, const char *key,
                          uint64_t otherwise, uint64_t most)
{
    json_object *value = member(reader, object, key, json_type_int);
    if (value == NULL)
        return otherwise;
    if (json_object_get_int64(value) >= 0 && json_object_get_uint64(value) <= most)
        return json_object_get_uint64(value);
    reject(reader, "\"%s\" is out of range", key);
    return otherwise;
}

static bool lists(struct reader *reader, json_object *object, const char *key, const char *word)
{
    json_object *array = member(reader, object, key, json_type_array);
    for (size_t i = 0; i < length_of(array); i++) {
        if (str_equal(string_at(reader, array, i, key), word))
            return true;
    }
    return false;
}

static uint32_t meaning(struct reader *reader, const struct word *words, const char *name,
                        const char *key)
{
    while (words->name != NULL && !str_equal(words->name, name))
        words++;
    if (words->name == NULL)
        reject(reader, *name ? "\"%s\" cannot be \"%s\"" : "\"%s\" is missing%s", key, name);
    return words->value;
}

/* A name such as "EPERM", or a number in a string. */
static uint32_t errno_named(struct reader *reader, const char *name, const char *key)
{
    static const struct word aliases[] = {
        {"EWOULDBLOCK", EWOULDBLOCK}, {"ENOTSUP", ENOTSUP}, {"EDEADLOCK", EDEADLOCK}};
    uint64_t number;
    struct error no_number;
    if (parse_number(name, 0, LAST_ERRNO, &number, &no_number) == 0)
        return (uint32_t)number;
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (str_equal(aliases[i].name, name))
            return aliases[i].value;
    }
    for (int code = 1; code <= LAST_ERRNO; code++) {
        if (str_equal(strerrorname_np(code) ?: "", name))
            return (uint32_t)code;
    }
    reject(reader, "\"%s\" cannot be \"%s\"", key, name);
    return EPERM;
}

/* Podman's profiles give the errno as a string too, which wins. */
static uint32_t action_of(struct reader *reader, json_object *object, const char *key,
                          const char *name_key, const char *number_key)
{
    uint32_t action = meaning(reader, actions, string_of(reader, object, key), key);
    if (action != SCMP_ACT_ERRNO(0) && action != SCMP_ACT_TRACE(0))
        return action;
    const char *name = string_of(reader, object, name_key);
    return action | (*name ? errno_named(reader, name, name_key)
                           : (uint32_t)number_of(reader, object, number_key, EPERM, LAST_ERRNO));
}

static bool kernel_is_at_least(const char *version)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, version) >= 0;
}

static bool applies(struct reader *reader, json_object *rule)
{
    json_object *includes = member(reader, rule, "includes", json_type_object);
    json_object *excludes = member(reader, rule, "excludes", json_type_object);
    const char *from = string_of(reader, includes, "minKernel");
    const char *until = string_of(reader, excludes, "minKernel");
    return length_of(member(reader, includes, "caps", json_type_array)) == 0 &&
           (length_of(member(reader, includes, "arches", json_type_array)) == 0 ||
            lists(reader, includes, "arches", GO_ARCH)) &&
           !lists(reader, excludes, "arches", GO_ARCH) &&
           (*from == '\0' || kernel_is_at_least(from)) &&
           (*until == '\0' || !kernel_is_at_least(until));
}

static uint32_t abi_at(size_t index)
{
    return index == 0 ? seccomp_arch_native() : other_abis[index - 1].value;
}

static void note_highest(struct reader *reader, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(reader->highest); i++) {
        const int number = i == 0 ? call_number(abi_at(i), name)
                                  : seccomp_syscall_resolve_name_arch(abi_at(i), name);
        reader->highest[i] = MAX(reader->highest[i], number);
    }
}

/*
 * A call above all that a profile names is newer than the profile. As in runc it gets ENOSYS, on
 * which the C library falls back, where the default action would refuse it.
 */
static void add_newer_calls(struct reader *reader)
{
    const uint32_t kind = reader->default_action & SECCOMP_RET_ACTION_FULL;
    if (kind == SECCOMP_RET_ALLOW || kind == SECCOMP_RET_LOG || kind == SECCOMP_RET_TRACE)
        return;
    for (size_t i = 0; i < COUNT_OF(reader->highest); i++) {
        const uint32_t abi = abi_at(i);
        if (reader->highest[i] == 0 || seccomp_arch_exist(reader->context, abi) != 0)
            continue;
        /* The kernel shows a call of x32 as one of x86-64 with a high number. */
        bpf_add_range(reader->code, abi == SCMP_ARCH_X32 ? SCMP_ARCH_X86_64 : abi,
                      (uint32_t)reader->highest[i] + 1,
                      abi == SCMP_ARCH_X86_64 ? X32_CALL : UINT32_MAX, SCMP_ACT_ERRNO(ENOSYS));
    }
}

static void add_call(struct reader *reader, const char *name, uint32_t action,
                     const struct scmp_arg_cmp *conditions, size_t count)
{
    note_highest(reader, name);
    int number = seccomp_syscall_resolve_name(name);
    bool by_number = number == __NR_SCMP_ERROR;
    if (by_number)
        number = call_number(seccomp_arch_native(), name);
    /* Runtimes pass over names that they do not know, as profiles expect. */
    if (reader->failed || (by_number && number < 0) || action == reader->default_action)
        return;
    /* libseccomp refuses a call that is newer than itself once there are other ABIs. */
    if (by_number && count == 0) {
        bpf_add_exception(reader->code, seccomp_arch_native(), number, action);
        return;
    }

    /* Several conditions on one argument are alternatives, as in runc. */
    unsigned seen = 0;
    bool repeats = false;
    for (size_t i = 0; i < count; i++) {
        repeats |= (seen & 1U << conditions[i].arg) != 0;
        seen |= 1U << conditions[i].arg;
    }
    for (size_t i = 0; i < (repeats ? count : 1); i++) {
        int result = seccomp_rule_add_array(reader->context, action, number,
                                            repeats ? 1 : (unsigned)count, conditions + i);
        if (result < 0)
            reject(reader, "cannot add the rule for %s: %s", name, strerror(-result));
    }
}

static void add_rule(struct reader *reader, json_object *rule)
{
    uint32_t action = action_of(reader, rule, "action", "errno", "errnoRet");
    json_object *arguments = member(reader, rule, "args", json_type_array);
    const size_t count = length_of(arguments);
    AUTO_FREE struct scmp_arg_cmp *conditions = mem_resize(NULL, count, sizeof(*conditions));
    for (size_t i = 0; i < count; i++) {
        json_object *argument = json_object_array_get_idx(arguments, i);
        conditions[i] = (struct scmp_arg_cmp){
            (unsigned)number_of(reader, argument, "index", 0, 5),
            (enum scmp_compare)meaning(reader, operators, string_of(reader, argument, "op"), "op"),
            number_of(reader, argument, "value", 0, UINT64_MAX),
            number_of(reader, argument, "valueTwo", 0, UINT64_MAX),
        };
    }
    json_object *names = member(reader, rule, "names", json_type_array);
    const char *name = string_of(reader, rule, "name");
    if (names == NULL && *name == '\0')
        reject(reader, "a rule has no \"names\"");
    if (!applies(reader, rule))
        return;
    if (*name != '\0')
        add_call(reader, name, action, conditions, count);
    for (size_t i = 0; i < length_of(names); i++)
        add_call(reader, string_at(reader, names, i, "names"), action, conditions, count);
}

static void add_abis(struct reader *reader, json_object *profile)
{
    json_object *map = member(reader, profile, "archMap", json_type_array);
    for (size_t i = 0; i < COUNT_OF(other_abis); i++) {
        bool wanted = lists(reader, profile, "architectures", other_abis[i].name);
        for (size_t j = 0; j < length_of(map); j++) {
            json_object *entry = json_object_array_get_idx(map, j);
            wanted |= str_equal(string_of(reader, entry, "architecture"), NATIVE_ARCH) &&
                      lists(reader, entry, "subArchitectures", other_abis[i].name);
        }
        if (wanted && seccomp_arch_add(reader->context, other_abis[i].value) < 0)
            reject(reader, "libseccomp cannot add %s", other_abis[i].name);
    }
}

static int export_code(scmp_filter_ctx context, bpf_code *code, struct error *error)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    AUTO_TEXT struct text bytes = {0};
    if (fd < 0 || (errno = -seccomp_export_bpf(context, fd)) != 0 || lseek(fd, 0, SEEK_SET) < 0 ||
        read_all(fd, SIZE_MAX, &bytes) < 0)
        return fail_errno(error, "cannot compile it");
    const struct sock_filter *program = (const void *)bytes.data;
    for (size_t i = 0; i < bytes.length / sizeof(*program); i++)
        vec_push(code, program[i]);
    return 0;
}

static int compile(json_object *root, bpf_code *code, unsigned *flags, struct error *error)
{
    struct reader reader = {.code = code, .error = error};
    json_object *section = member(&reader, root, "linux", json_type_object);
    json_object *profile = section ? member(&reader, section, "seccomp", json_type_object) : root;
    reader.default_action =
        action_of(&reader, profile, "defaultAction", "defaultErrno", "defaultErrnoRet");
    json_object *names = member(&reader, profile, "flags", json_type_array);
    for (size_t i = 0; i < length_of(names); i++)
        *flags |= meaning(&reader, load_flags, string_at(&reader, names, i, "flags"), "flags");
    if (reader.failed)
        return -1;

    reader.context = seccomp_init(reader.default_action);
    if (reader.context == NULL)
        return fail(error, "libseccomp refuses its default action");
    seccomp_attr_set(reader.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    add_abis(&reader, profile);
    json_object *rules = member(&reader, profile, "syscalls", json_type_array);
    for (size_t i = 0; i < length_of(rules); i++)
        add_rule(&reader, json_object_array_get_idx(rules, i));
    add_newer_calls(&reader);
    int result = reader.failed ? -1 : export_code(reader.context, code, error);
    seccomp_release(reader.context);
    return result;
}

int oci_compile(const char *json, bpf_code *code, unsigned *flags, struct error *error)
{
    if (str_after(json, "\xef\xbb\xbf"))
        json += 3;
    json_tokener *tokener = json_tokener_new();
    if (tokener == NULL)
        out_of_memory();
    json_object *root = json_tokener_parse_ex(tokener, json, -1);
    const char *rest = json + json_tokener_get_parse_end(tokener);
    int result = -1;
    if (root == NULL)
        error_set(error, "not JSON: %s", json_tokener_error_desc(json_tokener_get_error(tokener)));
    else if (rest[strspn(rest, " \t\r\n")] != '\0')
        error_set(error, "not JSON: text follows the profile");
    else
        result = compile(root, code, flags, error);
    json_object_put(root);
    json_tokener_free(tokener);
    return result;
}
