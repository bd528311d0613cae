#include "trace/causes.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/path.h"
#include "plan/caches.h"
#include "settings/redact.h"
#include "trace/tracer.h"

enum {
    MOST_PIECES = 16,
    MOST_ARGUMENTS = 64,
    MOST_NAMED = 5,
    MOST_POSSIBLE = 12
};

/* A shell sets these itself. */
#define SHELLS_OWN "_,PWD,OLDPWD,SHLVL,SHELL"
/* How a package manager reports that a server wants a token, or that its copy allows no index. */
#define REFUSALS                                          \
    "401,403,E401,E403,ENEEDAUTH,Unauthorized,Forbidden," \
    "cordon-withheld-the-token,index lookups were disabled"

static void hear(struct causes *causes, pid_t thread, uint64_t address, uint64_t length)
{
    char bytes[WORDS_KEPT];
    const size_t size = MIN(length, sizeof(bytes));
    words_add_output(&causes->words, bytes,
                     tracee_read(thread, address + length - size, bytes, size));
}

static void hear_pieces(struct causes *causes, pid_t thread, uint64_t address, uint64_t count)
{
    struct iovec pieces[MOST_PIECES];
    const size_t size =
        tracee_read(thread, address, pieces, MIN(count, MOST_PIECES) * sizeof(*pieces));
    for (size_t i = 0; i < size / sizeof(*pieces); i++)
        hear(causes, thread, (uintptr_t)pieces[i].iov_base, pieces[i].iov_len);
}

/* What a script sends to /dev/null is no complaint. */
static bool is_output(pid_t thread, uint64_t fd)
{
    if (fd != STDOUT_FILENO && fd != STDERR_FILENO)
        return false;
    AUTO_FREE char *link = str_format("/proc/%d/fd/%d", thread, (int)fd);
    char target[sizeof("/dev/null") + 1] = "";
    return readlink(link, target, sizeof(target) - 1) < 0 ? errno != ENOENT
                                                          : !str_equal(target, "/dev/null");
}

/* The first program that a traced process executes is the command. */
static void hear_arguments(struct causes *causes, pid_t thread, uint64_t address)
{
    uint64_t places[MOST_ARGUMENTS];
    const size_t count = tracee_read(thread, address, places, sizeof(places)) / sizeof(*places);
    for (size_t i = 0; i < count && places[i] != 0; i++) {
        char argument[PATH_MAX + 1];
        argument[tracee_read(thread, places[i], argument, PATH_MAX)] = '\0';
        words_add_argument(&causes->words, argument);
    }
}

void causes_note_call(struct causes *causes, pid_t thread, const struct seccomp_data *call)
{
    const uint64_t first = call->args[0];
    if (call->nr == SYS_execve && causes->words.command.length == 0)
        hear_arguments(causes, thread, call->args[1]);
    if (call->nr == SYS_write && is_output(thread, first))
        hear(causes, thread, call->args[1], call->args[2]);
    if (call->nr == SYS_writev && is_output(thread, first))
        hear_pieces(causes, thread, call->args[1], call->args[2]);
    /* LeakSanitizer calls ptrace from a process that no tracer can follow. */
    causes->traces |= (call->nr == SYS_clone && (first & CLONE_UNTRACED) != 0) ||
                      (call->nr == SYS_ptrace && (first == PTRACE_TRACEME ||
                                                  first == PTRACE_ATTACH || first == PTRACE_SEIZE));
}

void causes_note_missing(struct causes *causes, const struct plan *plan, const char *path)
{
    const char *below = plan->places.scratch ? path_below(path, plan->places.scratch) : NULL;
    if (below == NULL)
        return;
    causes->wants_browser |= path_below(below, "cache/ms-playwright") != NULL;
    for (size_t i = 0; i < package_cache_count; i++) {
        const char *rest = path_below(below, package_caches[i].inside);
        causes->caches |= rest != NULL && *rest != '\0' ? 1U << i : 0;
    }
}

static const char *value_inside(const struct plan *plan, const char *name)
{
    vec_each (entry, &plan->variables) {
        const char *rest = str_after(*entry, name);
        if (rest != NULL && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static void find_unpassed(const struct plan *plan, struct strlist *names)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        AUTO_FREE char *name = str_copy_n(*entry, strcspn(*entry, "="));
        if (*name != '\0' && value_inside(plan, name) == NULL &&
            !str_list_has(SHELLS_OWN, ',', name) && !str_after(name, "CORDON_"))
            strlist_add(names, name);
    }
    strlist_sort(names);
}

static bool has_any(const struct words *words, const char *list)
{
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, list, ',');
    vec_each (name, &names) {
        if (words_have_name(words, *name))
            return true;
    }
    return false;
}

static bool points_to(const struct words *words, const struct token *token)
{
    return words_have_host(words, token->host) ||
           (has_any(words, REFUSALS) && has_any(words, token->tool->programs));
}

static void add_once(struct strlist *lines, char *line)
{
    if (strlist_has(lines, line))
        free(line);
    else
        strlist_adopt(lines, line);
}

static void name_variable_tokens(const struct words *words, const struct plan *plan,
                                 struct strlist *lines)
{
    token_list tokens = {0};
    for (char **entry = environ; *entry != NULL; entry++) {
        AUTO_FREE char *name = str_copy_n(*entry, strcspn(*entry, "="));
        const char *inside = value_inside(plan, name);
        AUTO_TEXT struct text redacted = {0};
        redact_variable(&redacted, *entry);
        if (inside != NULL && !str_equal(redacted.data, *entry) &&
            str_equal(redacted.data + strlen(name) + 1, inside))
            tokens_find(token_tool_of(name), name, *entry + strlen(name) + 1, &tokens);
    }
    vec_each (token, &tokens) {
        if (points_to(words, token))
            add_once(lines, str_format("a token was withheld from %s; `--env %s` passes it whole",
                                       token->origin, token->origin));
    }
    tokens_free(&tokens);
}

static void name_file_tokens(const struct causes *causes, const struct plan *plan,
                             struct strlist *lines)
{
    vec_each (token, &causes->tokens) {
        const char *inside = value_inside(plan, token->tool->variable);
        if ((inside != NULL && str_equal(inside, token->origin)) ||
            !points_to(&causes->words, token))
            continue;
        AUTO_TEXT struct text file = {0};
        text_add_shell(&file, token->origin);
        add_once(lines, str_format("a token was withheld from %s; `--ro %s --env %s=%s` gives "
                                   "the whole file",
                                   token->origin, file.data, token->tool->variable, file.data));
    }
}

void causes_named(const struct causes *causes, const struct plan *plan, struct strlist *lines)
{
    if (causes->traces)
        strlist_add(lines, "a process has one tracer, so LeakSanitizer and debuggers cannot work "
                           "here; use `-p debug`, without --trace");
    name_variable_tokens(&causes->words, plan, lines);
    name_file_tokens(causes, plan, lines);
    AUTO_STRLIST struct strlist names = {0};
    find_unpassed(plan, &names);
    size_t count = 0;
    vec_each (name, &names) {
        if (words_have_name(&causes->words, *name) && count++ < MOST_NAMED)
            strlist_adopt(lines, str_format("the command names %s, which was not passed; "
                                            "`--env %s` passes it",
                                            *name, *name));
    }
}

static bool host_has_browsers(void)
{
    const char *named = getenv("PLAYWRIGHT_BROWSERS_PATH");
    AUTO_FREE char *home = dirs_home();
    AUTO_FREE char *usual = path_join(home ? home : "/", ".cache/ms-playwright");
    return access(named ? named : usual, F_OK) == 0;
}

void causes_sought(const struct causes *causes, const struct plan *plan, struct strlist *lines)
{
    if (causes->wants_browser && host_has_browsers())
        strlist_add(lines, "Playwright looked for a browser, and your own are out of view; "
                           "`-p browser` grants them");
    if (plan_has_egress(plan) || plan_number(plan, KEY_CACHES, false))
        return;
    for (size_t i = 0; i < package_cache_count; i++) {
        AUTO_FREE char *hosts =
            causes->caches & 1U << i ? package_cache_find(&package_caches[i]) : NULL;
        if (hosts != NULL)
            add_once(lines, str_format("%s looked for packages, and your own cache is out of "
                                       "view; `-p caches` lends it",
                                       package_caches[i].tool));
    }
}

void causes_possible(const struct plan *plan, struct strlist *lines)
{
    AUTO_STRLIST struct strlist names = {0};
    find_unpassed(plan, &names);
    if (names.count == 0)
        return;
    struct text line = {0};
    text_add(&line, "if it needs a variable, `--env NAME` passes one; it lacked");
    for (size_t i = 0; i < MIN(names.count, MOST_POSSIBLE); i++)
        text_addf(&line, " %s", names.items[i]);
    if (names.count > MOST_POSSIBLE)
        text_addf(&line, " and %zu more", names.count - MOST_POSSIBLE);
    strlist_adopt(lines, text_take(&line));
}

void causes_free(struct causes *causes)
{
    words_free(&causes->words);
    tokens_free(&causes->tokens);
}
