/* Maven's settings.xml, which joins a server's login to a repository's address by their ids. */
#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "net/secrets.h"
#include "secret/clients.h"
#include "settings/redact.h"

#define PROFILE "/settings/profiles/profile"
#define SERVER "/settings/servers/server"
#define HEADER SERVER "/configuration/httpHeaders/property"

/* What the command may see, by the start of an element's path. */
static const char *const shown_paths[] = {
    "/settings/mirrors/",
    "/settings/activeProfiles/",
    "/settings/pluginGroups/",
    PROFILE "/id/",
    PROFILE "/repositories/",
    PROFILE "/pluginRepositories/",
    PROFILE "/activation/activeByDefault/",
};

/* A server, or a mirror or repository. */
struct entry {
    char *id;
    char *url;
    char *user;
    char *password;
    char *header;
};

struct reader {
    struct text path;
    struct text content;
    struct text shown;
    struct entry next;
    VEC(struct entry) entries;
};

static void entry_free(struct entry *entry)
{
    free(entry->id);
    free(entry->url);
    free(entry->user);
    free(entry->password);
    free(entry->header);
}

/* Whether the open element is one of those, or lies in one, or with `or_above` holds one. */
static bool is_shown(const struct reader *reader, bool or_above)
{
    AUTO_FREE char *path = str_format("%s/", reader->path.data);
    for (size_t i = 0; i < COUNT_OF(shown_paths); i++) {
        if (str_after(path, shown_paths[i]) || (or_above && str_after(shown_paths[i], path)))
            return true;
    }
    return false;
}

static char *expanded(const char *value)
{
    struct text text = {0};
    for (const char *start; (start = strstr(value, "${env.")) != NULL && strchr(start, '}');) {
        const char *first = start + strlen("${env.");
        AUTO_FREE char *name = str_copy_n(first, strcspn(first, "}"));
        text_addf(&text, "%.*s%s", (int)(start - value), value, getenv(name) ?: "");
        value = strchr(start, '}') + 1;
    }
    text_add(&text, value);
    return text_take(&text);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct reader *reader = context;
    text_addf(&reader->path, "/%s", name);
    text_truncate(&reader->content, 0);
    if (is_shown(reader, true))
        text_addf(&reader->shown, "<%s>", name);
}

static void on_text(void *context, const char *bytes, int length)
{
    text_add_n(&((struct reader *)context)->content, bytes, (size_t)length);
}

static char **field_for(struct reader *reader, const char *name)
{
    struct entry *next = &reader->next;
    const char *path = reader->path.data;
    if (str_equal(path, SERVER "/username"))
        return &next->user;
    if (str_equal(path, SERVER "/password") || str_equal(path, HEADER "/value"))
        return &next->password;
    if (str_equal(path, HEADER "/name"))
        return &next->header;
    return str_equal(name, "id") ? &next->id : str_equal(name, "url") ? &next->url : NULL;
}

static void show(struct reader *reader, const char *name, const char *value)
{
    AUTO_TEXT struct text clean = {0};
    redact_urls(&clean, is_shown(reader, false) ? value : "");
    for (const char *c = text_string(&clean); *c != '\0'; c++)
        text_addf(&reader->shown, strchr("<>&", *c) ? "&#%d;" : "%c", *c);
    text_addf(&reader->shown, "</%s>", name);
}

static void on_end(void *context, const char *name)
{
    struct reader *reader = context;
    text_add(&reader->content, "");
    const char *written = str_trim(reader->content.data);
    char **field = field_for(reader, name);
    if (field != NULL) {
        free(*field);
        *field = expanded(written);
    }
    if (is_shown(reader, true))
        show(reader, name, field == &reader->next.url ? *field : written);
    if (str_list_has("server,mirror,repository,pluginRepository,proxy", ',', name)) {
        vec_push(&reader->entries, reader->next);
        reader->next = (struct entry){0};
    }
    text_truncate(&reader->path, reader->path.length - strlen(name) - 1);
    text_free(&reader->content);
}

static void add_login(struct finding *finding, const struct entry *server, const char *url)
{
    const char *password = server->password;
    if (*password == '{' && password[strlen(password) - 1] == '}')
        error_set(&finding->skipped, "a password in settings.xml is encrypted; write ${env.NAME}");
    else if (server->header != NULL)
        finding_add_login(finding, "maven", url, form_make(server->header, false, "", ""),
                          password);
    else
        finding_add_basic(finding, "maven", url, server->user ? server->user : "", password);
}

void find_maven_logins(struct finding *finding, const char *xml, size_t length)
{
    struct reader reader = {0};
    XML_Parser parser = XML_ParserCreate(NULL);
    if (parser == NULL)
        out_of_memory();
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    const bool is_sound =
        length < INT_MAX && XML_Parse(parser, xml, (int)length, true) == XML_STATUS_OK;
    if (is_sound)
        strlist_adopt(&finding->answer,
                      str_format(SECRETS_MAVEN "%s\n", text_string(&reader.shown)));
    else if (length > 0)
        error_set(&finding->skipped, "settings.xml:%lu: %s", XML_GetCurrentLineNumber(parser),
                  XML_ErrorString(XML_GetErrorCode(parser)));
    vec_each (server, &reader.entries) {
        vec_each (place, &reader.entries) {
            if (is_sound && server->id && server->password && place->id && place->url &&
                str_equal(server->id, place->id))
                add_login(finding, server, place->url);
        }
    }
    XML_ParserFree(parser);
    vec_each (entry, &reader.entries)
        entry_free(entry);
    entry_free(&reader.next);
    free(reader.entries.items);
    text_free(&reader.path);
    text_free(&reader.content);
    text_free(&reader.shown);
}
