#include "secret/finding.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tool.h"
#include "net/secrets.h"

/* What GitHub asks for as the user beside a token. GitLab and Gitea take any. */
#define GIT_USER "x-access-token:"

void finding_free(struct finding *finding)
{
    credentials_free(&finding->credentials);
    strlist_free(&finding->answer);
}

static void answer(struct finding *finding, const char *kind, const char *text)
{
    AUTO_FREE char *record = str_format("%s%s", kind, text);
    if (!strlist_has(&finding->answer, record))
        strlist_add(&finding->answer, record);
}

void finding_set(struct finding *finding, const char *name, const char *value)
{
    AUTO_FREE char *entry = str_format("%s=%s", name, value);
    answer(finding, SECRETS_SET, entry);
}

/*
 * A name has the same placeholder in each of this user's runs, since clients remember it: in a
 * remote's URL, in a snapshot, or as a key that the user has approved.
 */
static uint64_t seed_for(const struct finding *finding, const char *name)
{
    struct error ignored;
    AUTO_TEXT struct text seed = {0};
    AUTO_FREE char *directory = finding->is_dry ? NULL : dirs_cache("placeholders", &ignored);
    AUTO_FREE char *path = directory ? path_join(directory, "seed") : NULL;
    if (path != NULL && file_read(AT_FDCWD, path, sizeof(uint64_t), &seed, &ignored) < 0 &&
        getrandom(text_extend(&seed, sizeof(uint64_t)), sizeof(uint64_t), 0) > 0)
        (void)!file_replace(AT_FDCWD, path, seed.data, seed.length, &ignored);
    vec_each (other, &finding->credentials)
        text_add(&seed, str_equal(other->name, name) ? "+" : "");
    text_add(&seed, name);
    return hash_bytes(seed.data, seed.length);
}

/* One value has one placeholder, under however many names. */
static const struct credential *add(struct finding *finding, struct credential credential,
                                    const char *value)
{
    credential.value = str_copy(value);
    vec_each (other, &finding->credentials) {
        if (credential.placeholder == NULL && str_equal(other->value, value))
            credential.placeholder = str_copy(other->placeholder);
    }
    if (credential.placeholder == NULL)
        credential.placeholder = placeholder_make(value, seed_for(finding, credential.name));
    vec_push(&finding->credentials, credential);

    const bool may_push = finding->pushes && str_equal(credential.name, "github");
    AUTO_FREE char *host = host_rule_format(&credential.host);
    AUTO_FREE char *binding =
        str_format("%s@%s%s", credential.name,
                   credential.is_for_downloads && !may_push ? "GET,HEAD " : "", host);
    answer(finding, SECRETS_BINDING, binding);
    return &finding->credentials.items[finding->credentials.count - 1];
}

/* An editor may have put a byte order mark before the value, and a line's end after it. */
static char *take_value(struct text *text, struct error *error)
{
    text_add(text, "");
    if (strlen(text->data) == text->length)
        return str_copy(str_trim(text->data + (str_after(text->data, "\xef\xbb\xbf") ? 3 : 0)));
    error_set(error, "it has a NUL byte; save it as UTF-8 text");
    return NULL;
}

char *finding_run(const char *line, const char *directory, bool is_silent, struct error *error)
{
    AUTO_TEXT struct text output = {0};
    AUTO_TEXT struct text errors = {0};
    const struct tool_call call = {(char *[]){"/bin/sh", "-c", (char *)line, NULL}, NULL, directory,
                                   &output, is_silent ? &errors : NULL};
    const int status = tool_capture(&call, error);
    if (status > 0)
        error_set(error, "its command ended with status %d", status);
    return status == 0 ? take_value(&output, error) : NULL;
}

/* It may be a pipe, as from <(...). A regular file is hidden, wherever it is. */
static char *read_file(struct finding *finding, const char *path, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    AUTO_TEXT struct text text = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || read_all(fd, 2 * (size_t)LONGEST_SECRET, &text) < 0) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    AUTO_FREE char *real = S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
    if (real != NULL)
        answer(finding, SECRETS_HIDE, real);
    return take_value(&text, error);
}

/* "" if it is missing. */
static char *read_value(struct finding *finding, const struct secret_rule *rule,
                        struct error *error)
{
    vec_each (earlier, &finding->credentials) {
        if (!str_equal(earlier->name, rule->name))
            continue;
        if (rule->source == SOURCE_VARIABLE)
            return str_copy(earlier->value);
        error_set(error, "it has a source already; give that in the first of its rules");
        return NULL;
    }
    AUTO_FREE char *path = rule->source == SOURCE_FILE ? secret_rule_path(rule) : NULL;
    if (path != NULL && rule->optional && access(path, F_OK) < 0 && errno == ENOENT)
        return str_copy("");
    if (finding->is_dry && (rule->source != SOURCE_VARIABLE || !rule->optional))
        return str_copy(rule->name);
    if (rule->source != SOURCE_VARIABLE)
        return path ? read_file(finding, path, error)
                    : finding_run(rule->place, NULL, false, error);
    AUTO_TEXT struct text text = {0};
    text_add(&text, getenv(rule->name) ? getenv(rule->name) : "");
    return take_value(&text, error);
}

int finding_add_rule(struct finding *finding, const struct secret_rule *rule, struct error *error)
{
    static const char *const emptiness[] = {[SOURCE_VARIABLE] = "that variable is unset or empty",
                                            [SOURCE_FILE] = "its file is empty",
                                            [SOURCE_COMMAND] = "its command printed nothing"};
    AUTO_FREE char *value = read_value(finding, rule, error);
    if (value == NULL)
        return -1;
    if (*value == '\0')
        return rule->optional ? 0 : fail(error, "%s", emptiness[rule->source]);
    if (!finding->is_dry && secret_check(value, error) < 0)
        return -1;
    vec_each (host, &rule->hosts) {
        struct host_rule parsed;
        if (host_rule_parse(*host, &parsed, error) < 0)
            return -1;
        const struct form form = rule->header ? form_make(rule->header, false, "", "")
                                              : form_make("Authorization", true, GIT_USER, "");
        const struct credential credential = {
            .name = str_copy(rule->name), .host = parsed, .form = form, .path = str_copy("")};
        finding_set(finding, rule->name, add(finding, credential, value)->placeholder);
    }
    return 1;
}

static int read_url(const char *url, struct host_rule *host, const char **path, struct error *why)
{
    const char *start = str_after(url, "https://");
    if (start == NULL)
        return fail(why, "a registry's address is not https, and a secret goes only over TLS");
    *path = start + strcspn(start, "/?#");
    AUTO_FREE char *authority = str_copy_n(start, (size_t)(*path - start));
    if (host_grant_parse(authority, true, host, why) < 0 || host->kind != HOST_NAME ||
        host->first_port != host->last_port || host_rule_is_narrow(host))
        return fail(why, "a registry's address has no name that a rule can allow");
    return 0;
}

static bool is_known(const struct finding *finding, const struct host_rule *host, const char *path)
{
    vec_each (other, &finding->credentials) {
        if (other->is_for_downloads && str_equal(other->host.name, host->name) &&
            other->host.first_port == host->first_port && str_equal(other->path, path))
            return true;
    }
    return false;
}

const char *finding_add_login(struct finding *finding, const char *client, const char *url,
                              struct form form, const char *value)
{
    AUTO_FORM struct form unused = form;
    struct host_rule host;
    const char *rest;
    if (*value == '\0' || read_url(url, &host, &rest, &finding->skipped) < 0)
        return NULL;
    AUTO_FREE char *line = str_format("%s%s%s%s", form.header, form.before, value, form.after);
    if (secret_check(value, &finding->skipped) < 0 || secret_check(line, &finding->skipped) < 0) {
        error_prefix(&finding->skipped, "the one for %s", host.name);
        return NULL;
    }
    AUTO_FREE char *path = str_copy_n(rest, strcspn(rest, "?#"));
    if (!finding->is_dry && is_known(finding, &host, path))
        return NULL;
    memset(&unused, 0, sizeof(unused));
    answer(finding, SECRETS_SERVED, host.name);
    const struct credential credential = {.name = str_copy(client),
                                          .host = host,
                                          .form = form,
                                          .is_for_downloads = true,
                                          .path = str_copy(path)};
    return add(finding, credential, value)->placeholder;
}

void finding_add_basic(struct finding *finding, const char *client, const char *url,
                       const char *user, const char *password)
{
    const bool user_is_secret = str_list_has(FILLER_PASSWORDS, ',', password);
    AUTO_FREE char *other = user_is_secret ? str_format(":%s", password) : str_format("%s:", user);
    const struct form form = user_is_secret ? form_make("Authorization", true, "", other)
                                            : form_make("Authorization", true, other, "");
    finding_add_login(finding, client, url, form, user_is_secret ? user : password);
}

void finding_mask_variables(struct finding *finding)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        AUTO_FREE char *masked = str_copy(*entry);
        char *value = strchr(masked, '=');
        bool is_whole = false;
        vec_each (each, &finding->credentials) {
            is_whole |= value && each->is_for_downloads && str_equal(value + 1, each->value);
            for (char *at = value; at != NULL && (at = strstr(at, each->value)) != NULL; at++)
                memcpy(at, each->placeholder, strlen(each->value));
        }
        /* A project's own settings may name the variable that the user's settings do. */
        if (!str_equal(masked, *entry))
            answer(finding, is_whole ? SECRETS_SET : SECRETS_MASK, masked);
    }
}
