#include "pull/login.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "pull/document.h"

enum {
    ANSWER_MOST = 1 << 20
};

static void list_files(struct strlist *files)
{
    const char *named = variable_get("REGISTRY_AUTH_FILE");
    const char *runtime = variable_get("XDG_RUNTIME_DIR");
    const char *docker = variable_get("DOCKER_CONFIG");
    AUTO_FREE char *home = dirs_home();
    if (named != NULL) {
        strlist_add(files, named);
        return;
    }
    if (runtime != NULL)
        strlist_adopt(files, path_join(runtime, "containers/auth.json"));
    strlist_adopt(files, user_config_path("containers/auth.json"));
    if (docker != NULL || home != NULL)
        strlist_adopt(files, docker ? path_join(docker, "config.json")
                                    : path_join(home, ".docker/config.json"));
}

/* Gives the wait status, or sets errno only. */
static int run_helper(char *program, const char *server, struct text *answer)
{
    AUTO_CLOSE int input = memfd_create("server", MFD_CLOEXEC);
    AUTO_CLOSE int output = memfd_create("answer", MFD_CLOEXEC);
    if (input < 0 || output < 0 || pwrite(input, server, strlen(server), 0) < 0)
        return -1;
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0)
        out_of_memory();
    pid_t pid;
    const int code =
        posix_spawnp(&pid, program, &actions, NULL, (char *[]){program, "get", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = code;
    int status;
    if (code != 0 || waitpid(pid, &status, 0) < 0 || lseek(output, 0, SEEK_SET) < 0 ||
        read_all(output, ANSWER_MOST, answer) < 0)
        return -1;
    return status;
}

/* A broken helper must not keep public images away, so it only earns a warning. */
static bool ask_helper(const char *name, const char *server, struct endpoint *endpoint)
{
    AUTO_FREE char *program = str_format("docker-credential-%s", name);
    AUTO_TEXT struct text answer = {0};
    errno = EINVAL;
    const int status = strchr(name, '/') ? -1 : run_helper(program, server, &answer);
    if (status < 0) {
        report("warning: cannot run %s: %s", program, strerror(errno));
        return false;
    }
    AUTO_DOCUMENT json_object *login = status == 0 ? json_tokener_parse(answer.data) : NULL;
    if (login == NULL && strstr(answer.data, "credentials not found") == NULL)
        report("warning: %s gave no login for %s", program, server);
    const char *user = document_string(login, "Username");
    const char *secret = document_string(login, "Secret");
    if (*secret == '\0')
        return false;
    if (str_equal(user, "<token>")) {
        endpoint->refresh_token = str_copy(secret);
    } else {
        endpoint->user = str_copy(user);
        endpoint->password = str_copy(secret);
    }
    return true;
}

/* A key is a host, a host and a namespace, or a URL of which only the host counts. 0 is no match.
 */
static size_t closeness(const char *key, const struct reference *reference)
{
    const char *scheme = strstr(key, "://");
    const char *rest = str_after(scheme ? scheme + 3 : key, reference->host);
    if (rest == NULL || (*rest != '\0' && *rest != '/'))
        return 0;
    if (scheme != NULL || *rest == '\0')
        return scheme ? 1 : 2;
    return path_below(reference->repository, rest + 1) ? 2 + strlen(rest) : 0;
}

static const char *closest_key(json_object *table, const struct reference *reference)
{
    const char *best = NULL;
    if (table == NULL)
        return NULL;
    struct json_object_iterator at = json_object_iter_begin(table);
    const struct json_object_iterator end = json_object_iter_end(table);
    for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *key = json_object_iter_peek_name(&at);
        if (closeness(key, reference) > (best ? closeness(best, reference) : 0))
            best = key;
    }
    return best;
}

/* Gives 1, 0 if the entry holds no login, or -1. */
static int read_entry(const json_object *entry, struct endpoint *endpoint)
{
    const char *encoded = document_string(entry, "auth");
    AUTO_TEXT struct text pair = {0};
    if (*encoded != '\0' && !base64_add_decoded(&pair, encoded, strlen(encoded)))
        return -1;
    if (*encoded == '\0' && *document_string(entry, "password") != '\0')
        text_addf(&pair, "%s:%s", document_string(entry, "username"),
                  document_string(entry, "password"));
    const char *colon = strchr(text_string(&pair), ':');
    if (colon == NULL && pair.length > 0)
        return -1;
    if (colon != NULL) {
        endpoint->user = str_copy_n(pair.data, (size_t)(colon - pair.data));
        endpoint->password = str_copy(colon + 1);
    }
    if (*document_string(entry, "identitytoken") != '\0')
        endpoint->refresh_token = str_copy(document_string(entry, "identitytoken"));
    return endpoint->user != NULL || endpoint->refresh_token != NULL;
}

int registry_login_find(struct endpoint *endpoint, struct error *error)
{
    const struct reference *reference = &endpoint->reference;
    AUTO_STRLIST struct strlist files = {0};
    list_files(&files);
    vec_each (file, &files) {
        AUTO_DOCUMENT json_object *settings = NULL;
        if (document_load(*file, &settings, error) < 0)
            return -1;
        json_object *helpers = document_member(settings, "credHelpers", json_type_object);
        json_object *entries = document_member(settings, "auths", json_type_object);
        const char *helped = closest_key(helpers, reference);
        const char *key = closest_key(entries, reference);
        const char *helper =
            helped ? document_string(helpers, helped) : document_string(settings, "credsStore");
        const char *server = helped ? helped : key ? key : reference->host;
        if (*helper != '\0' && ask_helper(helper, server, endpoint))
            return 0;
        const int found =
            key ? read_entry(document_member(entries, key, json_type_object), endpoint) : 0;
        if (found < 0)
            return fail(error, "%s: the login for %s is damaged; log in again", *file, key);
        if (found > 0)
            return 0;
    }
    return 0;
}
