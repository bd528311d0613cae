/*
 * explain-property FIRST COUNT DIRECTORY...: for each seed, makes a random tree in one of the
 * directories and a random policy, and holds what `cordon --explain` prints against what the kernel
 * then allows under `cordon`. For every fourth it also adds the lines that one denial advises, and
 * sees that the kernel gives way. Prints each disagreement, then the totals.
 */
#include "property.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/tool.h"

struct claim {
    char *action;
    char *path;
    /* The whole row. */
    char *row;
    bool allowed;
};

typedef VEC(struct claim) claim_list;

static struct {
    unsigned allowed;
    unsigned denied;
    unsigned cured;
    unsigned refused;
    unsigned wrong;
} totals;

static char *self;

_Noreturn void die(const char *what)
{
    perror(what);
    exit(2);
}

static int cordon(const struct scene *scene, const struct strlist *more, struct text *output,
                  struct text *errors)
{
    AUTO_FREE char *plan = path_join(scene->top, "policy.ini");
    struct error error;
    if (file_replace(AT_FDCWD, plan, scene->plan.data, scene->plan.length, &error) < 0)
        die(error.text);
    AUTO_STRLIST struct strlist words = {0};
    strlist_add_all(&words, (char *[]){"cordon", "-p", plan, "--rox", self, NULL});
    strlist_add_all(&words, more->items);
    const int status =
        tool_capture(&(struct tool_call){words.items, NULL, scene->top, output, errors}, &error);
    if (status < 0)
        die(error.text);
    return status;
}

static void add_claim(claim_list *claims, const char *subject, const char *row)
{
    const char *action = row + strspn(row, " ");
    struct claim claim = {str_copy_n(action, strcspn(action, " ")), str_copy(subject),
                          str_copy(row), strstr(row, " allowed ") != NULL};
    struct stat status;
    /* To write a directory is to make something in it. */
    if (str_equal(claim.action, "write") && stat(subject, &status) == 0 &&
        S_ISDIR(status.st_mode)) {
        free(claim.action);
        free(claim.path);
        claim.action = str_copy("create");
        claim.path = str_format("%s/other%zu", subject, claims->count);
    }
    vec_push(claims, claim);
}

/* False if the policy is refused. */
static bool ask(const struct scene *scene, bool about_removing, claim_list *claims)
{
    AUTO_STRLIST struct strlist words = {0};
    AUTO_STRLIST struct strlist subjects = {0};
    if (about_removing)
        strlist_add(&words, "--access=remove");
    vec_each (subject, &scene->subjects) {
        if (about_removing && str_after(path_base(*subject), "new"))
            continue;
        strlist_add(&subjects, *subject);
        strlist_adopt(&words, str_format("--explain=%s", *subject));
    }
    AUTO_TEXT struct text output = {0};
    AUTO_TEXT struct text errors = {0};
    if (subjects.count > 0 && cordon(scene, &words, &output, &errors) > EXIT_DENIED)
        return false;
    AUTO_STRLIST struct strlist rows = {0};
    strlist_add_split(&rows, output.data, '\n');
    size_t seen = 0;
    vec_each (row, &rows) {
        if (**row != ' ')
            seen++;
        else if (seen > 0 && seen <= subjects.count)
            add_claim(claims, subjects.items[seen - 1], *row);
    }
    if (seen != subjects.count)
        die("--explain left a subject out");
    return true;
}

/* Gives a '1' or a '0' for each claim, or NULL if the policy is refused. */
static char *try(const struct scene *scene, const struct claim *claims, size_t count,
                 struct text *errors)
{
    AUTO_STRLIST struct strlist words = {0};
    strlist_add_all(&words, (char *[]){"--", self, "--probe", NULL});
    for (size_t i = 0; i < count; i++)
        strlist_add_all(&words, (char *[]){claims[i].action, claims[i].path, NULL});
    AUTO_TEXT struct text output = {0};
    const int status = cordon(scene, &words, &output, errors);
    if (status != 0 || output.length != count)
        return NULL;
    /* In a copy, a change to a protected path is refused only when it is applied. */
    for (size_t i = 0; i < count; i++) {
        if (scene->copies && strstr(claims[i].row, "protected by") != NULL)
            output.data[i] = '0';
    }
    return text_take(&output);
}

static void disagree(const struct scene *scene, uint64_t seed, const char *what,
                     const struct claim *claim)
{
    totals.wrong++;
    printf("seed %" PRIu64 ": %s\n", seed, what);
    if (claim != NULL)
        printf("%s %s\n%s\n", claim->action, claim->path, claim->row);
    vec_each (node, &scene->nodes) {
        if (S_ISLNK(node->type))
            printf("%s -> %s\n", node->path, scene->nodes.items[node->target].path);
    }
    printf("%s\n", scene->plan.data);
}

/* One guard may lie behind another, but a grant that is advised must be enough. */
static void try_cure(struct scene *scene, uint64_t seed, const struct claim *denied)
{
    const char *advice = strstr(denied->row, "; add `");
    for (const char *line = advice; line != NULL && (line = strchr(line, '`')) != NULL;) {
        const int length = (int)strcspn(++line, "`");
        text_addf(&scene->plan, "%.*s\n", length, line);
        line += length + 1;
    }
    if (advice == NULL)
        return;
    AUTO_STRLIST struct strlist words = {0};
    const bool creates = str_equal(denied->action, "create");
    strlist_adopt(&words, str_format("--access=%s", creates ? "write" : denied->action));
    strlist_adopt(&words, str_format("--explain=%s", denied->path));
    AUTO_TEXT struct text output = {0};
    AUTO_TEXT struct text errors = {0};
    const int status = cordon(scene, &words, &output, &errors);
    if (status == EXIT_DENIED && strstr(text_string(&output), " no rule ") != NULL &&
        strstr(denied->row, " no rule ") != NULL)
        disagree(scene, seed, "the advice, which is the last line, changed nothing", denied);
    if (status != 0)
        return;
    const struct claim cured = {denied->action, denied->path, output.data};
    AUTO_FREE char *result = try(scene, &cured, 1, &errors);
    if (result == NULL || *result != '1')
        disagree(scene, seed,
                 result ? "the kernel still denies it after the advice" : text_string(&errors),
                 denied);
    totals.cured++;
}

static void check_claims(struct scene *scene, uint64_t seed, const claim_list *claims,
                         const char *results)
{
    const struct claim *denied = NULL;
    size_t denials = 0;
    for (size_t i = 0; i < claims->count; i++) {
        const struct claim *claim = &claims->items[i];
        if (claim->allowed != (results[i] == '1')) {
            disagree(scene, seed, claim->allowed ? "the kernel denies it" : "the kernel allows it",
                     claim);
            return;
        }
        totals.allowed += claim->allowed;
        totals.denied += !claim->allowed;
        if (!claim->allowed && scene_pick(scene, ++denials) == 0)
            denied = claim;
    }
    if (denied != NULL && seed % 4 == 0)
        try_cure(scene, seed, denied);
}

static void check(uint64_t seed, const char *directory)
{
    AUTO_FREE char *top = path_join(directory, "s");
    struct scene scene;
    scene_make(&scene, seed, top);
    claim_list claims = {0};
    const bool explained = ask(&scene, false, &claims) && ask(&scene, true, &claims);
    AUTO_TEXT struct text errors = {0};
    AUTO_FREE char *results = try(&scene, claims.items, claims.count, &errors);
    if (explained != (results != NULL))
        disagree(&scene, seed, explained ? text_string(&errors) : "only --explain refuses it",
                 NULL);
    else if (explained)
        check_claims(&scene, seed, &claims, results);
    else
        totals.refused++;
    vec_each (claim, &claims) {
        free(claim->action);
        free(claim->path);
        free(claim->row);
    }
    free(claims.items);
    scene_remove(&scene);
}

int main(int argc, char **argv)
{
    if (argc > 1 && str_equal(argv[1], "--probe"))
        return probe_all(argv + 2);
    if (argc < 4 || (self = realpath("/proc/self/exe", NULL)) == NULL)
        die("usage: explain-property FIRST COUNT DIRECTORY...");
    umask(022);
    const uint64_t first = strtoull(argv[1], NULL, 10);
    const uint64_t count = strtoull(argv[2], NULL, 10);
    for (uint64_t seed = first; seed < first + count; seed++)
        check(seed, argv[3 + seed / 4 % (uint64_t)(argc - 3)]);
    printf("%u allowed, %u denied, %u cured, %u policies refused, %u wrong\n", totals.allowed,
           totals.denied, totals.cured, totals.refused, totals.wrong);
    return totals.wrong > 0;
}
