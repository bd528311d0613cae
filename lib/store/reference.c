#include "store/reference.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

const char *reference_digits(const char *text)
{
    const char *digits = str_after(text, "sha256:");
    const bool is_digest = digits != NULL && strlen(digits) == IMAGE_DIGITS &&
                           strspn(digits, DIGITS "abcdef") == IMAGE_DIGITS;
    return is_digest ? digits : NULL;
}

bool reference_is_host(const char *text)
{
    const char *rest = text + strspn(text, LOWER UPPER ".-");
    if (*text == '[') {
        rest = text + 1 + strspn(text + 1, DIGITS "abcdefABCDEF:.");
        if (*rest++ != ']')
            return false;
    }
    if (rest == text || *text == '.' || *text == '-' || strstr(text, "..") != NULL)
        return false;
    const size_t port = *rest == ':' ? strspn(rest + 1, DIGITS) : 0;
    return *rest == '\0' || (port > 0 && port <= 5 && rest[1 + port] == '\0');
}

bool reference_is_repository(const char *text)
{
    for (;;) {
        const size_t word = strspn(text, LOWER);
        text += word;
        if (word == 0 || *text == '\0')
            return word > 0;
        if (*text == '-')
            text += strspn(text, "-");
        else if (str_after(text, "__"))
            text += 2;
        else if (strchr("._/", *text++) == NULL)
            return false;
    }
}

static bool is_tag(const char *text)
{
    const size_t length = strlen(text);
    return length > 0 && length <= REFERENCE_TAG_MOST && *text != '.' && *text != '-' &&
           strspn(text, LOWER UPPER "_.-") == length;
}

/* Ends the string at `at`, and gives what followed. */
static char *cut(char *at)
{
    if (at == NULL)
        return NULL;
    *at = '\0';
    return at + 1;
}

int reference_parse(const char *text, struct reference *reference, struct error *error)
{
    const char *bare = str_after(text, REFERENCE_SCHEME);
    AUTO_FREE char *name = str_copy(bare ? bare : text);
    const char *digest = cut(strchr(name, '@'));
    char *last = strrchr(name, '/');
    const char *tag = cut(strchr(last ? last : name, ':'));
    const bool is_long = strlen(name) > REFERENCE_NAME_MOST;
    const size_t first = strcspn(name, "/");
    const bool has_host =
        last != NULL && (strcspn(name, ".:[") < first || str_after(name, "localhost/"));
    const char *repository = has_host ? cut(name + first) : name;

    const char *problem = NULL;
    if (is_long)
        problem = "it is too long";
    else if (has_host && !reference_is_host(name))
        problem = "what comes before the first / is not a host";
    else if (!reference_is_repository(repository))
        problem = "a repository is words of a-z and 0-9, with one of . _ - / between them";
    else if (tag != NULL && !is_tag(tag))
        problem = "a tag is up to 128 letters, digits and . _ -";
    else if (digest != NULL && reference_digits(digest) == NULL)
        problem = "a digest is sha256: and 64 hexadecimal digits";
    if (problem != NULL)
        return fail(error, "'%.300s' is not the name of an image: %s", text, problem);

    *reference = (struct reference){.is_digest = digest != NULL};
    const char *version = digest ? digest : tag ? tag : "latest";
    if (has_host)
        memcpy(reference->host, name, strlen(name));
    memcpy(reference->repository, repository, strlen(repository));
    memcpy(reference->version, version, strlen(version));
    return 0;
}

char *reference_format(const struct reference *reference)
{
    return str_format("%s%s%s%c%s", reference->host, *reference->host ? "/" : "",
                      reference->repository, reference->is_digest ? '@' : ':', reference->version);
}
