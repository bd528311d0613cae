/*
 * `egressctl profile`. cordon-registry asks the package manager where its registry is. Then it has
 * it fetch one small package under --audit, which shows where the downloads come from with that
 * client's own credentials, certificates and redirects.
 */
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/notes.h"
#include "base/program.h"
#include "base/tool.h"
#include "commands.h"
#include "net/netlink.h"
#include "net/sockets.h"
#include "policy/registry.h"
#include "workspace/caller.h"

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id, (void)value, (void)error;
    *(bool *)context = true;
    return 0;
}

static const struct usage usage = {
    "profile [--print] NAME",
    "Finds the hosts of this user's own package registry, and saves them for -p NAME.\n"
    "NAME is one of " REGISTRY_PROFILES ".",
    (const struct option_spec[]){{0, "print", NULL, "print the profile instead of saving it"}, {0}},
    on_option,
    .permute = true,
};

struct survey {
    const char *name;
    char *script;
    struct run_directory work;
    /* Lines of the profile. */
    struct strlist lines;
    /* Those of them that the trial fetch needs, as options. */
    struct strlist options;
};

/* Runs a command from /. Returns its exit status, and sets `why` to its last complaint. */
static int capture(char *const *words, struct text *output, struct error *why)
{
    AUTO_TEXT struct text errors = {0};
    const int status = tool_capture(&(struct tool_call){words, NULL, "/", output, &errors}, why);
    const char *all = errors.length ? str_trim(errors.data) : "it gave no reason";
    if (status >= 0)
        error_set(why, "%s", strrchr(all, '\n') ? strrchr(all, '\n') + 1 : all);
    return status;
}

static void add_line(struct survey *survey, const char *line)
{
    if (!strlist_has(&survey->lines, line))
        strlist_add(&survey->lines, line);
}

/* "host-port", "allow-private", or "allow", which is also for a name that only a proxy can find. */
static const char *key_for(const struct authority *host)
{
    struct error ignored;
    AUTO_NETLINK struct netlink *routes = netlink_open(NETLINK_ROUTE, &ignored);
    struct addrinfo *list;
    if (getaddrinfo(host->has_address ? ip_format(host->address).text : host->name, NULL,
                    &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list) != 0)
        return "allow";
    const char *key = "allow";
    for (const struct addrinfo *entry = list; entry != NULL; entry = entry->ai_next) {
        ip_address address = endpoint_from_socket(entry->ai_addr).address;
        if (address == IP_LOOPBACK4 || address == IP_LOOPBACK6)
            key = "host-port";
        else if (ip_classify(address) == IP_PRIVATE ||
                 (routes && netlink_is_local(routes, address)))
            key = "allow-private";
    }
    freeaddrinfo(list);
    return key;
}

static void add_url(struct survey *survey, const char *url)
{
    const char *secure = str_after(url, "https://");
    const char *start = secure ? secure : str_after(url, "http://");
    if (start == NULL)
        return;
    const char *end = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    start = at ? at + 1 : start;
    struct authority host;
    if (!authority_parse(start, (size_t)(end - start), &host))
        return;
    host.port = host.port ? host.port : secure ? HOST_DEFAULT_PORT : 80;

    const char *key = key_for(&host);
    const struct net_target target = {host.address, *host.name ? host.name : NULL, host.has_address,
                                      .port = host.port};
    AUTO_FREE char *line =
        str_equal(key, "host-port")
            ? str_format("host-port = %u", host.port)
            : net_advice(&target, str_equal(key, "allow") ? REASON_NOT_LISTED : REASON_PRIVATE);
    if (str_equal(key, "host-port"))
        strlist_adopt(&survey->options, str_format("--host-port=%u", host.port));
    if (!host.has_address || ip_classify(host.address) != IP_FORBIDDEN ||
        str_equal(key, "host-port"))
        add_line(survey, line);
}

static int ask_client(struct survey *survey, struct error *error)
{
    AUTO_STRLIST struct strlist urls = {0};
    AUTO_TEXT struct text output = {0};
    if (capture((char *[]){survey->script, "ask", (char *)survey->name, NULL}, &output, error) != 0)
        return -1;
    strlist_add_split(&urls, output.data, '\n');
    vec_each (url, &urls)
        add_url(survey, *url);
    return 0;
}

/* Takes the advice of each connection that was made, and returns how many there were. */
static size_t read_events(struct survey *survey, const char *events)
{
    static const char key[] = "\"advice\":\"";
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, events, '\n');
    size_t made = 0;
    vec_each (line, &lines) {
        if (!strstr(*line, "\"event\":\"connect\"") || strstr(*line, "\"failure\":") ||
            strstr(*line, "\"verdict\":\"deny\""))
            continue;
        made++;
        char *advice = strstr(*line, key);
        if (advice != NULL)
            add_line(survey, strsep(&(char *){advice + strlen(key)}, "\""));
    }
    return made;
}

static int try_fetch(struct survey *survey, struct error *error)
{
    AUTO_STRLIST struct strlist argv = {0};
    AUTO_TEXT struct text events = {0};
    strlist_add_split(&argv, "egressctl run --audit --events /dev/stdout", ' ');
    vec_each (option, &survey->options)
        strlist_add(&argv, *option);
    strlist_add_all(&argv, (char *[]){"--", survey->script, "fetch", (char *)survey->name,
                                      survey->work.path, NULL});
    int status = capture(argv.items, &events, error);
    if (read_events(survey, events.data) == 0 || survey->lines.count == 0)
        return fail_prefix(error, "its client reached no registry");
    if (status != 0)
        report("warning: the profile %s may lack a download host, since a trial fetch failed: %s",
               survey->name, error->text);
    return 0;
}

static int deliver(const struct survey *survey, bool print, struct error *error)
{
    AUTO_TEXT struct text profile = {0};
    text_addf(&profile,
              "# The hosts of this user's package manager. `egressctl profile %s` finds "
              "them again.\n",
              survey->name);
    if (str_equal(survey->name, "go-proxy"))
        text_add(&profile, "# Go's proxy may redirect to a storage host, which reaches every "
                           "bucket kept there.\n");
    text_add(&profile, "\n[network]\n");
    vec_each (line, &survey->lines)
        text_addf(&profile, "%s\n", *line);
    if (print)
        return fputs(profile.data, stdout) < 0 ? fail_errno(error, "cannot write") : 0;

    AUTO_FREE char *directory = dirs_config();
    if (directory == NULL)
        return fail(error, "there is no home to save it in; set HOME or XDG_CONFIG_HOME");
    AUTO_FREE char *path = str_format("%s/%s.ini", directory, survey->name);
    if (directory_make(AT_FDCWD, directory, 0700, error) < 0 ||
        file_replace(AT_FDCWD, path, profile.data, profile.length, error) < 0)
        return -1;
    printf("saved %s\n", path);
    return 0;
}

static int make_profile(struct survey *survey, bool print, struct error *error)
{
    if (!str_list_has(REGISTRY_PROFILES, ',', survey->name))
        return fail(error, "the registries are " REGISTRY_PROFILES);
    survey->script = program_find("cordon-registry", error);
    AUTO_FREE char *parent = survey->script ? dirs_cache("registry", error) : NULL;
    if (parent == NULL || run_directory_make(parent, &survey->work, error) < 0)
        return -1;
    caller_leave_workspace();
    bool found = ask_client(survey, error) == 0 && try_fetch(survey, error) == 0;
    run_directory_remove(&survey->work);
    return found ? deliver(survey, print, error) : -1;
}

int command_profile(int argc, char **argv)
{
    struct survey survey = {0};
    bool print = false;
    int status = parse_plain(&usage, false, argc, argv, &print, &survey.name);
    if (status != PROCEED)
        return status;
    struct error error;
    int result = make_profile(&survey, print, &error);
    free(survey.script);
    strlist_free(&survey.lines);
    strlist_free(&survey.options);
    if (result == 0)
        return finish_output(0);
    error_prefix(&error, "cannot make the profile %s", survey.name);
    return refuse(&error);
}
