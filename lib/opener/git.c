#include "opener/git.h"

#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "plan/url_path.h"

#define HEX "0123456789abcdef"

enum {
    LENGTH_DIGITS = 4,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
    MOST_REFERENCES = 10000,
    /* More layers of escapes than any chain of servers takes off. */
    MOST_LAYERS = 4,
};

static bool ends_in(const char *string, const char *end)
{
    return strlen(string) >= strlen(end) && str_equal(string + strlen(string) - strlen(end), end);
}

static bool mentions_push(const char *target)
{
    AUTO_FREE char *plain = str_copy(target);
    for (int i = 0; i < MOST_LAYERS && strchr(plain, '%') != NULL; i++) {
        struct text next = {0};
        url_unescape(&next, plain, strlen(plain));
        for (char *nul; (nul = memchr(next.data, '\0', next.length)) != NULL;)
            *nul = ' ';
        free(plain);
        plain = next.data;
    }
    return strcasestr(plain, "git-receive-pack") != NULL;
}

enum git_request git_classify(const char *method, const char *target, const char *content_type)
{
    const bool reads = str_list_has("GET,HEAD", ',', method);
    if (!reads && (mentions_push(target) || mentions_push(content_type)))
        return GIT_PUSH;
    if (reads && strstr(target, "/info/refs?") != NULL)
        return mentions_push(strchr(target, '?')) ? GIT_PUSH_START : GIT_FETCH;
    const bool fetches = ends_in(target, "/git-upload-pack") &&
                         str_equal(content_type, "application/x-git-upload-pack-request");
    const bool is_batch = ends_in(target, "/objects/batch") &&
                          str_after(content_type, "application/vnd.git-lfs+json") != NULL;
    AUTO_TEXT struct text decoded = {0};
    if ((fetches || is_batch) && str_equal(method, "POST") && strpbrk(target, "?;") == NULL &&
        url_path_decode(target, &decoded))
        return fetches ? GIT_FETCH : GIT_LFS_BATCH;
    return strstr(target, "/info/lfs/") != NULL ? GIT_LFS : GIT_NONE;
}

/* OLD NEW REFERENCE, and in the first a NUL and the client's capabilities. */
static bool read_command(struct cursor bytes, struct git_push *push)
{
    AUTO_FREE char *line = mem_alloc(bytes.left + 2);
    memcpy(line, bytes.next, bytes.left);
    if (line[bytes.left - 1] == '\n')
        line[bytes.left - 1] = '\0';
    if (str_after(line, "shallow ") != NULL)
        return true;
    const size_t digits = strspn(line, HEX);
    if ((digits != SHA1_DIGITS && digits != SHA256_DIGITS) || line[digits] != ' ')
        return false;
    const char *new = line + digits + 1;
    if (strspn(new, HEX) != digits || new[digits] != ' ')
        return false;
    const char *reference = new + digits + 1;
    for (const char *c = reference; *c != '\0'; c++) {
        if ((unsigned char)*c <= ' ' || strchr("*?[\\~^:\x7f", *c) != NULL)
            return false;
    }
    const char *capabilities = line + strlen(line) + 1;
    push->wants_report |= strstr(capabilities, "report-status") != NULL;
    push->wants_bands |= strstr(capabilities, "side-band") != NULL;
    strlist_add(&push->references, reference);
    if (push->deletion == NULL && strspn(new, "0") == digits)
        push->deletion = push->references.items[push->references.count - 1];
    return push->references.count <= MOST_REFERENCES;
}

enum parse git_parse_push(const void *bytes, size_t length, struct git_push *push)
{
    struct cursor rest = cursor_over(bytes, length);
    for (;;) {
        char digits[LENGTH_DIGITS + 1] = "";
        const uint8_t *start = cursor_take(&rest, LENGTH_DIGITS);
        if (start == NULL)
            return PARSE_MORE;
        memcpy(digits, start, LENGTH_DIGITS);
        const size_t size = strtoul(digits, NULL, 16);
        if (strspn(digits, HEX) != LENGTH_DIGITS || (size > 0 && size <= LENGTH_DIGITS))
            return PARSE_BAD;
        if (size == 0)
            return PARSE_DONE;
        const struct cursor line = cursor_slice(&rest, size - LENGTH_DIGITS);
        if (rest.overrun)
            return PARSE_MORE;
        if (!read_command(line, push))
            return PARSE_BAD;
    }
}

static void add_packet(struct text *body, const char *band, const char *contents)
{
    text_addf(body, "%04zx%s%s", LENGTH_DIGITS + strlen(band) + strlen(contents), band, contents);
}

void git_write_refusal(const struct git_push *push, const char *why, struct text *body)
{
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add(&lines, "unpack ok\n");
    vec_each (reference, &push->references)
        strlist_adopt(&lines, str_format("ng %.4000s %.1000s\n", *reference, why));
    vec_each (line, &lines) {
        AUTO_TEXT struct text packet = {0};
        add_packet(push->wants_bands ? &packet : body, "", *line);
        if (push->wants_bands)
            add_packet(body, "\1", packet.data);
    }
    if (push->wants_bands)
        add_packet(body, "\1", "0000");
    text_add(body, "0000");
}

/* Parsers differ on a key that comes twice, in another case, or with escapes. */
bool git_batch_downloads(const struct text *body)
{
    static const char key[] = "\"operation\"";
    const char *json = text_string(body);
    const char *found = strcasestr(json, key);
    if (strlen(json) != body->length || found == NULL || strcasestr(found + 1, key) != NULL ||
        strstr(json, "\\u") != NULL)
        return false;
    const char *value = found + strlen(key);
    return str_after(value + strspn(value, ": \t\r\n"), "\"download\"") != NULL;
}
