#include "confine/bpf.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A run of call numbers that are treated alike. It ends where the next begins. */
struct run {
    int first;
    uint32_t action;
    bool has_checks;
};

static void emit(bpf_code *code, unsigned operation, size_t operand, size_t if_true,
                 size_t if_false)
{
    vec_push(code, (struct sock_filter){(uint16_t)operation, (uint8_t)if_true, (uint8_t)if_false,
                                        (uint32_t)operand});
}

static void emit_load(bpf_code *code, size_t offset)
{
    emit(code, BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

static void emit_return(bpf_code *code, uint32_t action)
{
    emit(code, BPF_RET | BPF_K, action, 0, 0);
}

static void emit_check(bpf_code *code, const struct check *check)
{
    const size_t start = code->count;
    for (size_t i = 0; i < COUNT_OF(check->tests) && check->tests[i].mask != 0; i++) {
        const struct test *test = &check->tests[i];
        /* Both architectures are little-endian. */
        emit_load(code, offsetof(struct seccomp_data, args) + sizeof(uint32_t) * test->word);
        if (test->mask != UINT32_MAX)
            emit(code, BPF_ALU | BPF_AND | BPF_K, test->mask, 0, 0);
        emit(code, BPF_JMP | BPF_JEQ | BPF_K, test->value, 0, 0);
    }
    emit_return(code, check->action);
    for (size_t i = start; i < code->count; i++) {
        if (BPF_CLASS(code->items[i].code) == BPF_JMP)
            code->items[i].jf = (uint8_t)(code->count - i - 1);
    }
}

static void emit_run(bpf_code *code, const struct filter *filter, const struct run *run)
{
    for (size_t i = 0; run->has_checks && i < filter->check_count; i++) {
        if (filter->checks[i].call != run->first)
            continue;
        emit_check(code, &filter->checks[i]);
        if (filter->checks[i].tests[0].mask == 0)
            return;
    }
    emit_return(code, run->action);
}

/* A binary search, with the call's number in the accumulator. */
static void emit_search(bpf_code *code, const struct filter *filter, const struct run *runs,
                        size_t count)
{
    if (count == 1) {
        emit_run(code, filter, runs);
        return;
    }
    const size_t half = count / 2;
    bpf_code lower = {0};
    emit_search(&lower, filter, runs, half);
    bool near = lower.count <= UINT8_MAX;
    emit(code, BPF_JMP | BPF_JGE | BPF_K, (size_t)runs[half].first, near ? lower.count : 0, !near);
    if (!near)
        emit(code, BPF_JMP | BPF_JA, lower.count, 0, 0);
    vec_each (instruction, &lower)
        vec_push(code, *instruction);
    free(lower.items);
    emit_search(code, filter, runs + half, count - half);
}

/* The farthest instruction in a jump's reach that does what its target does. */
static uint8_t farthest_twin(const bpf_code *code, size_t next, uint8_t offset)
{
    const struct sock_filter *target = &code->items[next + offset];
    if (BPF_CLASS(target->code) != BPF_RET)
        return offset;
    for (size_t far = MIN(UINT8_MAX, code->count - 1 - next); far > offset; far--) {
        const struct sock_filter *other = &code->items[next + far];
        if (other->code == target->code && other->k == target->k)
            return (uint8_t)far;
    }
    return offset;
}

/* Has jumps share their returns, and drops the rest: the kernel's time goes by the length. */
static void share_returns(bpf_code *code)
{
    AUTO_FREE bool *reached = mem_alloc(code->count + 1);
    AUTO_FREE size_t *place = mem_resize(NULL, code->count, sizeof(*place));
    size_t kept = 0;
    reached[0] = true;
    for (size_t i = 0; i < code->count; i++) {
        struct sock_filter *step = &code->items[i];
        place[i] = kept;
        kept += reached[i];
        if (step->code == (BPF_JMP | BPF_JA)) {
            reached[i + 1 + step->k] = true;
        } else if (BPF_CLASS(step->code) == BPF_JMP) {
            step->jt = farthest_twin(code, i + 1, step->jt);
            step->jf = farthest_twin(code, i + 1, step->jf);
            reached[i + 1 + step->jt] = reached[i + 1 + step->jf] = true;
        } else if (BPF_CLASS(step->code) != BPF_RET) {
            reached[i + 1] = true;
        }
    }
    for (size_t i = 0; i < code->count; i++) {
        struct sock_filter step = code->items[i];
        if (step.code == (BPF_JMP | BPF_JA)) {
            step.k = (uint32_t)(place[i + 1 + step.k] - place[i] - 1);
        } else if (BPF_CLASS(step.code) == BPF_JMP) {
            step.jt = (uint8_t)(place[i + 1 + step.jt] - place[i] - 1);
            step.jf = (uint8_t)(place[i + 1 + step.jf] - place[i] - 1);
        }
        if (reached[i])
            code->items[place[i]] = step;
    }
    code->count = kept;
}

void bpf_compile(const struct filter *filter, bpf_code *code)
{
    bool has_checks[CALL_LIMIT + 1] = {0};
    for (size_t i = 0; i < filter->check_count; i++)
        has_checks[filter->checks[i].call] = true;

    struct run runs[CALL_LIMIT + 2];
    size_t count = 0;
    for (int call = 0; call <= CALL_LIMIT; call++) {
        struct run run = {call, call < CALL_LIMIT ? filter->actions[call] : filter->beyond,
                          has_checks[call]};
        if (count == 0 || run.has_checks || runs[count - 1].has_checks ||
            run.action != runs[count - 1].action)
            runs[count++] = run;
    }
    runs[count++] = (struct run){X32_CALL, filter->foreign};

    emit_load(code, offsetof(struct seccomp_data, arch));
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, filter->arch, 1, 0);
    emit_return(code, filter->foreign);
    emit_load(code, offsetof(struct seccomp_data, nr));
    emit_search(code, filter, runs, count);
    share_returns(code);
}

void bpf_add_exception(bpf_code *code, uint32_t arch, int call, uint32_t action)
{
    emit_load(code, offsetof(struct seccomp_data, arch));
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, arch, 0, 3);
    emit_load(code, offsetof(struct seccomp_data, nr));
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, (size_t)call, 0, 1);
    emit_return(code, action);
}

void bpf_add_range(bpf_code *code, uint32_t arch, uint32_t first, uint32_t end, uint32_t action)
{
    emit_load(code, offsetof(struct seccomp_data, arch));
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, arch, 0, 4);
    emit_load(code, offsetof(struct seccomp_data, nr));
    emit(code, BPF_JMP | BPF_JGE | BPF_K, first, 0, 2);
    emit(code, BPF_JMP | BPF_JGE | BPF_K, end, 1, 0);
    emit_return(code, action);
}

int bpf_load(const bpf_code *code, unsigned flags, struct error *error)
{
    if (code->count > BPF_MAXINSNS)
        return fail(error, "cannot load the seccomp filter: it has over %d instructions",
                    BPF_MAXINSNS);
    struct sock_fprog program = {(unsigned short)code->count, code->items};
    flags |= SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) != 0)
        return fail_errno(error, "cannot load the seccomp filter");
    return 0;
}
