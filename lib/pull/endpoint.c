#include "pull/endpoint.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "image/manifest.h"
#include "pull/document.h"
#include "pull/registries.h"

#define SYSTEM_REGISTRIES "/etc/containers/registries.conf"
/* Where registries keep the images whose names have one component. */
#define DEFAULT_NAMESPACE "library/"

const char *variable_get(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

char *user_config_path(const char *name)
{
    const char *config = variable_get("XDG_CONFIG_HOME");
    AUTO_FREE char *home = dirs_home();
    return config ? path_join(config, name) : str_format("%s/.config/%s", home ? home : "", name);
}

static int read_file(const char *path, struct registries *registries, struct error *error)
{
    AUTO_TEXT struct text text = {0};
    if (file_read(AT_FDCWD, path, DOCUMENT_MOST, &text, error) < 0)
        return -1;
    if (registries_parse(cursor_over(text.data, text.length), registries, error) < 0)
        return fail_prefix(error, "%s", path);
    return 0;
}

static int read_drop_ins(const char *path, struct registries *registries, struct error *error)
{
    AUTO_FREE char *directory = str_format("%s.d", path);
    AUTO_STRLIST struct strlist names = {0};
    if (access(directory, F_OK) == 0 && directory_list(AT_FDCWD, directory, &names, error) < 0)
        return -1;
    strlist_sort(&names);
    vec_each (name, &names) {
        AUTO_FREE char *file = path_join(directory, *name);
        if (fnmatch("*.conf", *name, 0) == 0 && read_file(file, registries, error) < 0)
            return -1;
    }
    return 0;
}

/* The user's own file takes the place of the system's, and of the system's drop-ins. */
static int read_registries(struct registries *registries, struct error *error)
{
    AUTO_FREE char *own = user_config_path("containers/registries.conf");
    const char *named = variable_get("CONTAINERS_REGISTRIES_CONF");
    const char *path = named ? named : access(own, F_OK) == 0 ? own : SYSTEM_REGISTRIES;
    if (((named || access(path, F_OK) == 0) && read_file(path, registries, error) < 0) ||
        read_drop_ins(path, registries, error) < 0)
        return -1;
    return named || path == own ? 0 : read_drop_ins(own, registries, error);
}

struct search {
    const struct reference *wanted;
    struct registries registries;
    endpoint_list *endpoints;
};

/* `place` is HOST[/PATH], or that as a URL. `rest` is empty or starts with a slash. */
static int add(struct search *search, const char *place, const char *rest, bool is_mirror,
               struct error *error)
{
    struct endpoint endpoint = {.is_mirror = is_mirror,
                                .is_plain = str_after(place, "http://") != NULL};
    const char *bare =
        endpoint.is_plain || str_after(place, "https://") ? strchr(place, '/') + 2 : place;
    size_t length = strlen(bare);
    while (length > 0 && bare[length - 1] == '/')
        length--;
    AUTO_FREE char *host = str_format("%.*s%s", (int)length, bare, rest);
    char *repository = strchr(host, '/');
    const bool fits = strlen(host) <= REFERENCE_NAME_MOST;
    if (repository != NULL)
        *repository++ = '\0';
    if (!fits || !repository || !reference_is_host(host) || !reference_is_repository(repository))
        return fail(error, "'%s' is not a registry, such as registry.example:5000/team",
                    strchr(place, '@') ? strrchr(place, '@') : place);
    memcpy(endpoint.reference.host, host, strlen(host));
    memcpy(endpoint.reference.repository, repository, strlen(repository));
    memcpy(endpoint.reference.version, search->wanted->version, sizeof(search->wanted->version));
    endpoint.reference.is_digest = search->wanted->is_digest;
    vec_push(search->endpoints, endpoint);
    return 0;
}

/* Adds a registry after its mirrors, as the rules for it say. */
static int add_registry(struct search *search, const char *place, const char *repository,
                        struct error *error)
{
    AUTO_FREE char *name = str_format("%s%s", place, repository);
    const char *rest = "";
    const struct registry_rule *rule = registries_match(&search->registries, name, &rest);
    if (rule == NULL)
        return add(search, place, repository, false, error);
    if (rule->blocked)
        return fail(error, "registries.conf blocks %s", name);
    vec_each (mirror, &rule->mirrors) {
        const bool is_barred = search->wanted->is_digest
                                   ? mirror->no_digests
                                   : mirror->no_tags || rule->mirrors_digests_only;
        if (mirror->location && !is_barred && add(search, mirror->location, rest, true, error) < 0)
            return -1;
    }
    return rule->location ? add(search, rule->location, rest, false, error)
                          : add(search, place, repository, false, error);
}

/* A name of one component is tried in the default namespace first, and then as it is. */
static int add_place(struct search *search, const char *place, bool is_mirror, struct error *error)
{
    const char *name = search->wanted->repository;
    for (int is_bare = strchr(name, '/') != NULL; is_bare <= 1; is_bare++) {
        AUTO_FREE char *path = str_format("/%s%s", is_bare ? "" : DEFAULT_NAMESPACE, name);
        if ((is_mirror ? add(search, place, path, true, error)
                       : add_registry(search, place, path, error)) < 0)
            return -1;
    }
    return 0;
}

static int add_daemon_mirrors(struct search *search, struct error *error)
{
    AUTO_FREE char *own = user_config_path("docker/daemon.json");
    AUTO_DOCUMENT json_object *daemon = NULL;
    if (document_load(access(own, F_OK) == 0 ? own : "/etc/docker/daemon.json", &daemon, error) < 0)
        return -1;
    const json_object *mirrors = document_member(daemon, "registry-mirrors", json_type_array);
    for (size_t i = 0; i < document_length(mirrors); i++) {
        if (add_place(search, document_text(json_object_array_get_idx(mirrors, i)), true, error) <
            0)
            return fail_prefix(error, "daemon.json");
    }
    return 0;
}

static int add_defaults(struct search *search, struct error *error)
{
    const char *chosen = variable_get("CORDON_REGISTRY");
    if (chosen != NULL)
        return add_place(search, chosen, false, error) < 0 ? fail_prefix(error, "CORDON_REGISTRY")
                                                           : 0;
    if (add_daemon_mirrors(search, error) < 0)
        return -1;
    const char *alias = registries_alias(&search->registries, search->wanted->repository);
    if (alias != NULL)
        return add_registry(search, alias, "", error);
    vec_each (place, &search->registries.search) {
        if (add_place(search, *place, false, error) < 0)
            return -1;
    }
    if (search->endpoints->count > 0)
        return 0;
    return fail(error,
                "it names no registry, and none is the default; write it as HOST/NAME, or "
                "set CORDON_REGISTRY=HOST, or unqualified-search-registries in "
                "~/.config/containers/registries.conf; `cordon --images` has the saved names");
}

static int add_all(struct search *search, const struct strlist *mirrors, struct error *error)
{
    const struct reference *wanted = search->wanted;
    AUTO_FREE char *path = str_format("/%s", wanted->repository);
    if (read_registries(&search->registries, error) < 0)
        return -1;
    vec_each (mirror, mirrors) {
        if ((*wanted->host ? add(search, *mirror, path, true, error)
                           : add_place(search, *mirror, true, error)) < 0)
            return fail_prefix(error, "--mirror");
    }
    return *wanted->host ? add_registry(search, wanted->host, path, error)
                         : add_defaults(search, error);
}

int endpoints_find(const struct reference *reference, const struct strlist *mirrors,
                   endpoint_list *endpoints, struct error *error)
{
    struct search search = {.wanted = reference, .endpoints = endpoints};
    const int result = add_all(&search, mirrors, error);
    registries_free(&search.registries);
    return result;
}

void endpoints_free(endpoint_list *endpoints)
{
    vec_each (endpoint, endpoints) {
        free(endpoint->user);
        free(endpoint->password);
        free(endpoint->refresh_token);
        free(endpoint->authorities);
        free(endpoint->certificate);
        free(endpoint->key);
    }
    free(endpoints->items);
}
