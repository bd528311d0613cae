/*
 * lib/confine: the compiled program decides as the decision function does, on both architectures.
 */
#include <errno.h>
#include <linux/audit.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>

#include "confine/bpf.h"
#include "unit.h"

static const uint32_t arches[] = {AUDIT_ARCH_X86_64, AUDIT_ARCH_AARCH64};

static uint32_t interpret(const bpf_code *code, const struct seccomp_data *call)
{
    uint32_t accumulator = 0;
    for (size_t at = 0; at < code->count; at++) {
        const struct sock_filter *step = &code->items[at];
        if (step->code == (BPF_LD | BPF_W | BPF_ABS))
            memcpy(&accumulator, (const char *)call + step->k, sizeof(accumulator));
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
            accumulator &= step->k;
        else if (step->code == (BPF_JMP | BPF_JA))
            at += step->k;
        else if (step->code == (BPF_JMP | BPF_JEQ | BPF_K))
            at += accumulator == step->k ? step->jt : step->jf;
        else if (step->code == (BPF_JMP | BPF_JGE | BPF_K))
            at += accumulator >= step->k ? step->jt : step->jf;
        else
            return step->code == (BPF_RET | BPF_K) ? step->k : UINT32_MAX;
    }
    return UINT32_MAX;
}

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

static void compare_on_calls(const struct filter *filter, const bpf_code *code)
{
    static const uint64_t values[] = {0,           1,       2,          6,          10,
                                      16,          17,      262,        0x200,      0x5412,
                                      0x100005412, 0x80001, 0x10000000, 0x20000000, UINT64_MAX};
    for (uint32_t i = 0; i < 20000; i++) {
        struct seccomp_data call = {(int)(i % 600), i % 97 ? filter->arch : AUDIT_ARCH_I386};
        if (i % 3 == 0)
            call.nr = filter->checks[next_random() % (filter->check_count + 1)].call;
        if (i % 101 == 0)
            call.nr |= (int)(next_random() << 30);
        for (size_t j = 0; j < COUNT_OF(call.args); j++)
            call.args[j] = values[next_random() % COUNT_OF(values)];
        assert_int_equal(interpret(code, &call), filter_decide(filter, &call));
    }
}

TEST(the_program_agrees_with_the_decision)
{
    for (unsigned round = 0; round < 64; round++) {
        struct filter_options options = {
            .arch = arches[round % 2],
            .base = (enum filter_base)(round % 3),
            .on_violation = (enum on_violation)(next_random() % 3),
            .sockets = next_random() % 32,
            .no_truncate = next_random() % 2,
            .no_exec = next_random() % 2,
            .exec_key = {2, 0x100005412},
        };
        /* Up to a filter so ragged that its jumps need more than a byte. */
        for (unsigned i = 0; i < round * 5; i++)
            (i % 2 ? options.allowed : options.denied)[next_random() % CALL_LIMIT] = true;
        struct filter filter;
        bpf_code code = {0};
        filter_build(&options, &filter);
        bpf_compile(&filter, &code);
        compare_on_calls(&filter, &code);
        free(code.items);
    }
}

static uint32_t decide(uint32_t arch, int number, uint64_t first, uint64_t second)
{
    struct filter filter;
    filter_build(&(struct filter_options){.arch = arch}, &filter);
    return filter_decide(&filter, &(struct seccomp_data){number, arch, 0, {first, second}});
}

TEST(the_default_has_the_right_numbers_on_aarch64)
{
    /* From the kernel's generic table: read, ioctl, ptrace, clone, clone3. */
    assert_int_equal(decide(AUDIT_ARCH_AARCH64, 63, 0, 0), SECCOMP_RET_ALLOW);
    assert_int_equal(decide(AUDIT_ARCH_AARCH64, 29, 0, 0x5401), SECCOMP_RET_ALLOW);
    assert_int_equal(decide(AUDIT_ARCH_AARCH64, 29, 0, 0x100005412), SECCOMP_RET_ERRNO | EPERM);
    assert_int_equal(decide(AUDIT_ARCH_AARCH64, 117, 0, 0), SECCOMP_RET_ERRNO | EPERM);
    assert_int_equal(decide(AUDIT_ARCH_AARCH64, 220, 0x10000000, 0), SECCOMP_RET_ERRNO | EPERM);
    assert_int_equal(decide(AUDIT_ARCH_AARCH64, 435, 0, 0), SECCOMP_RET_ERRNO | ENOSYS);
}

TEST(the_compiled_in_numbers_are_those_of_libseccomp)
{
    for (const struct call *call = call_table; *call->name != '\0'; call++) {
        if (call_is_member(call))
            assert_int_equal(call_number_on(seccomp_arch_native(), call),
                             call_number(seccomp_arch_native(), call->name));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_program_agrees_with_the_decision),
        cmocka_unit_test(the_default_has_the_right_numbers_on_aarch64),
        cmocka_unit_test(the_compiled_in_numbers_are_those_of_libseccomp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
