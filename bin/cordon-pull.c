/* cordon-pull: copies an image from a registry into an OCI layout, for rootfsmk. */
#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/options.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "image/layout.h"
#include "pull/login.h"
#include "pull/pull.h"
#include "pull/wall.h"

enum {
    MIRROR,
    PLAIN_HTTP,
    SIZE,
    BEST_EFFORT
};

static const struct option_spec options[] = {
    {MIRROR, "mirror", "HOST", "try this registry first"},
    {PLAIN_HTTP, "plain-http", NULL, "let a registry that is not on loopback go without TLS"},
    {SIZE, "size", "SIZE", "the most that the layers may add up to"},
    {BEST_EFFORT, "best-effort", "[=FEATURE,...]", "warn of what cannot be enforced, and go on"},
    {0},
};

struct request {
    struct pull_options pull;
    struct strlist mirrors;
    struct best_effort effort;
};

static int take_option(void *context, int id, const char *value, struct error *error)
{
    struct request *request = context;
    switch (id) {
    case MIRROR:
        strlist_add(&request->mirrors, value);
        return 0;
    case PLAIN_HTTP:
        request->pull.plain_http = true;
        return 0;
    case SIZE:
        return parse_size(value, &request->pull.size, error);
    default:
        best_effort_allow(&request->effort, value);
        return 0;
    }
}

static int pull(struct request *request, const struct reference *reference, const char *path,
                struct error *error)
{
    AUTO_ENDPOINTS endpoint_list endpoints = {0};
    if (descriptors_close(NULL, 0, error) < 0 ||
        endpoints_find(reference, &request->mirrors, &endpoints, error) < 0)
        return -1;
    vec_each (endpoint, &endpoints) {
        if (registry_login_find(endpoint, error) < 0)
            return -1;
    }
    if (directory_make(AT_FDCWD, path, 0777, error) < 0)
        return -1;
    AUTO_CLOSE int directory = open(path, O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_errno(error, "cannot open %s", path);
    if (directory_make(directory, LAYOUT_BLOBS, 0777, error) < 0)
        return -1;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return fail(error, "cannot start libcurl");
    /* A full disk, a size limit and a closed connection should each be an error. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    request->pull.show_progress = isatty(STDERR_FILENO);
    if (pull_confine(&endpoints, path, &request->effort, error) < 0)
        return -1;
    return pull_image(&endpoints, &request->pull, directory, error);
}

static int run(struct request *request, char *const *operands, struct error *error)
{
    struct reference reference;
    if (operands[0] == NULL || operands[1] == NULL || operands[2] != NULL)
        return fail(error, "give an image and a directory; see --help");
    if (reference_parse(operands[0], &reference, error) < 0)
        return -1;
    if (pull(request, &reference, operands[1], error) < 0)
        return fail_prefix(error, "cannot pull %s", operands[0]);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct usage usage = {
        .synopsis = "[OPTION]... IMAGE DIR",
        .summary = "Copy an image from a registry into an OCI layout.",
        .options = options,
        .handler = take_option,
        .permute = true,
    };
    struct error error;
    struct request request = {.pull.size = DEFAULT_SIZE_LIMIT};
    if (program_start("cordon-pull", &error) < 0)
        return refuse(&error);
    /* If the caller ignores it, a credential helper's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    best_effort_inherit(&request.effort);
    int result = options_parse(&usage, argc, argv, &request, &error);
    if (result > 0)
        result = run(&request, argv + result, &error);
    strlist_free(&request.mirrors);
    best_effort_free(&request.effort);
    return result < 0 ? refuse(&error) : finish_output(0);
}
