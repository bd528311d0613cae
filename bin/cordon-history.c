/* cordon-history: says whether a repository's history holds a file, for workspace/history.h. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "confine/confine.h"
#include "git/history_hash.h"
#include "git/history_walk.h"
#include "git/history_wire.h"

enum {
    MOST_WALKS = 16
};

struct server {
    /* NULL if there is none. */
    char *git;
    /* The one that was asked last comes first, and only that one has a git running. */
    struct walk *walks[MOST_WALKS];
};

/* The system's git comes first, because PATH may lead into a workspace. */
static char *find_git(void)
{
    AUTO_STRLIST struct strlist directories = {0};
    strlist_add_split(&directories, "/usr/local/bin:/usr/bin:/bin", ':');
    strlist_add_split(&directories, getenv("PATH"), ':');
    vec_each (directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, "git");
        if (**directory == '/' && access(path, X_OK) == 0)
            return str_copy(path);
    }
    return NULL;
}

/* Only the questions say where the repositories are, and their objects may be borrowed. */
static int confine_self(struct error *error)
{
    AUTO_CONFINE struct confine_rules rules = {
        .calls = CONFINE_PROGRAM_CALLS " socketpair sendto recvfrom seccomp",
        .overrides_modes = true,
    };
    confine_allow(&rules, "/", ACCESS_READ | ACCESS_EXECUTE);
    confine_allow(&rules, "/dev/null", ACCESS_READ | ACCESS_WRITE);
    return confine(&rules, &(struct best_effort){0}, error);
}

static struct walk *walk_for(struct server *server, const char *common_dir, const char *tips)
{
    struct walk **walks = server->walks;
    size_t at = 0;
    while (at < MOST_WALKS - 1 && walks[at] != NULL && !walk_is_of(walks[at], common_dir, tips))
        at++;
    struct walk *walk = walks[at];
    if (walk == NULL || !walk_is_of(walk, common_dir, tips)) {
        walk_free(walk);
        walk = walk_new(server->git, common_dir, tips);
    }
    if (at > 0)
        walk_pause(walks[0]);
    for (; at > 0; at--)
        walks[at] = walks[at - 1];
    return walks[0] = walk;
}

static int decide(struct server *server, struct history_message *question,
                  struct history_message *answer, struct error *error)
{
    struct text *fields = question->fields;
    const char *common_dir = text_string(&fields[FIELD_COMMON_DIR]);
    const char *name = text_string(&fields[FIELD_NAME]);
    const uint32_t mode = (uint32_t)question->number;
    if (question->kind == HISTORY_HOLDS) {
        if (server->git == NULL)
            return fail(error, "cannot read the history of %s: git is not installed", common_dir);
        struct walk *walk = walk_for(server, common_dir, text_string(&fields[FIELD_SOURCE]));
        return walk_holds(walk, name, mode, &fields[FIELD_CONTENT], error);
    }
    const struct text *index = &fields[FIELD_SOURCE];
    if (question->kind == HISTORY_CHECKSUM && (mode == SHA1_BYTES || mode == SHA256_BYTES) &&
        index->length > mode) {
        const struct object_id sum = history_hash(mode, NULL, index->data, index->length - mode);
        text_add_n(&answer->fields[FIELD_CHECKSUM], sum.bytes, sum.size);
        return 1;
    }
    if (question->kind != HISTORY_OVERLOOK)
        return fail(error, "%s does not understand the question", HISTORY_PROGRAM);
    size_t offset;
    struct object_id sum;
    if (!history_mark(&fields[FIELD_SOURCE], name, mode, &fields[FIELD_CONTENT], &offset, &sum))
        return 0;
    text_addf(&answer->fields[FIELD_OFFSET], "%zu", offset);
    text_add_n(&answer->fields[FIELD_CHECKSUM], sum.bytes, sum.size);
    return 1;
}

/* Gives 1 if there may be another question. */
static int serve_one(struct server *server, struct error *error)
{
    AUTO_HISTORY_MESSAGE struct history_message question = {0};
    AUTO_HISTORY_MESSAGE struct history_message answer = {.kind = HISTORY_ANSWER};
    if (history_receive(STDIN_FILENO, &question, 0) < 0)
        return errno == EPIPE ? 0 : fail_errno(error, "cannot read a question");
    answer.number = decide(server, &question, &answer, error);
    if (answer.number < 0)
        text_add(&answer.fields[FIELD_ERROR], error->text);
    return history_send(STDIN_FILENO, &answer, 0) < 0 ? fail_errno(error, "cannot answer") : 1;
}

/* Nobody reads this program's stderr, so the reason goes out as the first answer. */
static int refuse_all(struct error *error)
{
    AUTO_HISTORY_MESSAGE struct history_message answer = {.kind = HISTORY_ANSWER, .number = -1};
    text_addf(&answer.fields[FIELD_ERROR], "%s: %s", HISTORY_PROGRAM, error->text);
    return history_send(STDIN_FILENO, &answer, 0) < 0 ? refuse(error) : EXIT_REFUSED;
}

int main(int argc, char **argv)
{
    struct error error;
    if (program_start(HISTORY_PROGRAM, &error) < 0)
        return refuse(&error);
    if (argc > 1) {
        error_set(&error, "cannot take '%s': this is a part of cordon(1)", argv[1]);
        return refuse(&error);
    }
    signal(SIGCHLD, SIG_DFL);
    if (confine_self(&error) < 0)
        return refuse_all(&error);

    struct server server = {.git = find_git()};
    int result;
    while ((result = serve_one(&server, &error)) > 0)
        continue;
    for (size_t i = 0; i < MOST_WALKS; i++)
        walk_free(server.walks[i]);
    free(server.git);
    return result < 0 ? refuse(&error) : 0;
}
