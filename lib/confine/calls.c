#include "confine/calls.h"

#include <seccomp.h>

#include "base/suggest.h"
#include "base/text.h"

enum {
    FIRST_UNIVERSAL = 424
};

const struct call call_table[] = {
#define GROUP(name, allowed) {"@" name, CALL_UNKNOWN, allowed},
#define CALL(name) {#name, SCMP_SYS(name)},
#define SINCE_5_1(name, number) {#name, number},
#include "confine/calls.def"
    {""},
};

const struct call *call_find(const char *name)
{
    for (const struct call *call = call_table; *call->name != '\0'; call++) {
        if (str_equal(call->name, name))
            return call;
    }
    return NULL;
}

int call_number(uint32_t arch, const char *name)
{
    int number = seccomp_syscall_resolve_name_arch(arch, name);
    if (number != __NR_SCMP_ERROR)
        return number >= 0 && number < CALL_LIMIT ? number : CALL_NOT_ON_ARCH;
    const struct call *call = call_find(name);
    return call && call->number >= FIRST_UNIVERSAL ? call->number : CALL_UNKNOWN;
}

char *call_name(int number)
{
    for (const struct call *call = call_table; *call->name != '\0' && number >= 0; call++) {
        if (call->number == number)
            return str_copy(call->name);
    }
    return number < 0 ? NULL : seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
}

int call_number_on(uint32_t arch, const struct call *call)
{
    if (arch != seccomp_arch_native())
        return call_number(arch, call->name);
    return call->number < 0 ? CALL_NOT_ON_ARCH : call->number;
}

void call_explain_unknown(const char *name, struct error *error)
{
    struct suggestion suggestion = {.word = name};
    for (const struct call *call = call_table; *call->name != '\0'; call++)
        suggestion_offer(&suggestion, call->name);
    error_set(error, "unknown %s '%s'", *name == '@' ? "group" : "system call", name);
    if (suggestion.best != NULL)
        error_advise(error, "did you mean '%s'?", suggestion.best);
    else
        error_advise(error, "scwrap --list shows them");
}
