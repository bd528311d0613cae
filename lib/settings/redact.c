#include "settings/redact.h"

#include "base/strlist.h"

#include <ctype.h>
#include <string.h>

#define MARK "withheld-by-cordon"
#define ENDS_URL " \t\r\n\""

/* What the paths of package indexes and their mirrors are made of. */
static const char index_words[] =
    "all,anaconda,api,artifactory,artifacts,build,cache,cargo,central,cloud,company,conda,content,"
    "corp,cpu,crates,cu,default,dev,devpi,direct,dist,download,downloads,external,extra,feed,"
    "files,first,git,global,go,golang,gomod,goproxy,group,groups,hosted,html,index,internal,io,js,"
    "language,latest,legacy,libs,links,local,main,mirror,mirrors,mod,modules,nexus,nightly,node,"
    "npm,npmjs,one,org,other,ours,package,packages,packaging,pip,pkg,pkgs,private,prod,project,"
    "projects,proxy,pub,public,py,pypi,python,pytorch,registry,release,releases,remote,repo,repos,"
    "repositories,repository,rocm,root,rust,second,shared,simple,site,snapshots,sparse,stable,"
    "staging,sumdb,system,team,test,third,torch,two,user,v,virtual,web,wheel,wheels,whl,xpu";

/* What comes before a repository's name in Nexus, Artifactory, GitLab, Gitea and Azure. */
static const char *const before_a_name[] = {
    "/repository/",  "/repositories/", "/content/groups/", "/artifactory/",
    "/api/pypi/",    "/api/npm/",      "/api/cargo/",      "/api/go/",
    "/v4/projects/", "/v4/groups/",    "/api/packages/",   "/_packaging/",
};

static bool is_made_of_index_words(const char *part, size_t length)
{
    for (size_t i = 0; i < length;) {
        size_t run = 0;
        while (i + run < length && isalpha((unsigned char)part[i + run]))
            run++;
        AUTO_FREE char *word = str_copy_n(part + i, run);
        if (run > 0 && !str_list_has(index_words, ',', word))
            return false;
        i += run;
        for (run = 0; i < length && isdigit((unsigned char)part[i]); run++)
            i++;
        if (run > 4 || (*word == '\0' && run == 0 && strchr("._+-", part[i++]) == NULL))
            return false;
    }
    size_t digits = 0;
    for (size_t i = 0; i < length; i++)
        digits += isdigit((unsigned char)part[i]) != 0;
    return digits <= 4;
}

static bool stands_for_a_name(const char *path, const char *part)
{
    for (size_t i = 0; i < COUNT_OF(before_a_name); i++) {
        size_t length = strlen(before_a_name[i]);
        if ((size_t)(part - path) >= length &&
            strncmp(part - length, before_a_name[i], length) == 0)
            return true;
    }
    return false;
}

static void add_index_path(struct text *out, const char *path, size_t length)
{
    for (const char *part = path; part < path + length;) {
        const char *slash = memchr(part, '/', (size_t)(path + length - part));
        size_t size = (size_t)((slash ? slash : path + length) - part);
        if (is_made_of_index_words(part, size) || stands_for_a_name(path, part))
            text_add_n(out, part, size);
        else
            text_add(out, MARK);
        text_add(out, slash ? "/" : "");
        part += size + 1;
    }
}

/* The "@" before the host, or NULL. People also write passwords with a bare "/" or "#". */
static const char *end_of_user(const char *authority)
{
    size_t length = strcspn(authority, "/" ENDS_URL);
    /* In a list, that slash may be the next address's. */
    if (length > 0 && str_after(authority + length - 1, "://"))
        return memrchr(authority, '@', length);
    const char *at = memrchr(authority, '@', length);
    const char *colon = memchr(authority, ':', length);
    if (at != NULL || colon == NULL || *authority == '[')
        return at;
    const char *after_port = colon + 1 + strspn(colon + 1, "0123456789");
    if (after_port > colon + 1 && strchr("/,|'?#" ENDS_URL, *after_port) != NULL)
        return NULL;
    return memrchr(authority, '@', strcspn(authority, ENDS_URL));
}

/* In a command, a quote ends an address. */
static size_t span(const char *string, const char *ends, bool index)
{
    size_t length = strcspn(string, ends);
    size_t whole = strcspn(string, index ? ENDS_URL : "'" ENDS_URL);
    return whole < length ? whole : length;
}

static struct strlist served_hosts;

void redact_spare(const char *host)
{
    strlist_add(&served_hosts, host);
}

static bool is_served(const char *host)
{
    vec_each (name, &served_hosts) {
        if (strncasecmp(host, *name, strlen(*name)) == 0 &&
            strchr(":/,|" ENDS_URL, host[strlen(*name)]) != NULL)
            return true;
    }
    return false;
}

/* Gives whether an index has lost a token that it will not get another way. */
static bool redact(struct text *out, const char *string, bool index)
{
    bool lost = false;
    for (const char *mark; (mark = strstr(string, "://")) != NULL;) {
        const char *host = mark + 3;
        text_add_n(out, string, (size_t)(host - string));
        const char *const authority = host;
        const size_t start = out->length;
        bool ssh = mark - string >= 3 && strncmp(mark - 3, "ssh", 3) == 0;
        const char *at = end_of_user(host);
        if (at != NULL && ssh)
            text_addf(out, "%.*s@", (int)strcspn(host, ":@"), host);
        host = at ? at + 1 : host;

        const char *path = host + span(host, "/?#", index);
        const char *end = path + span(path, "?#", index);
        const char *inner = strstr(path, "://");
        if (!index && inner != NULL && inner < end) {
            /* A mirror's path can be another URL. */
            string = host;
            continue;
        }
        text_add_n(out, host, (size_t)(path - host));
        if (index && !ssh && path > host && !is_served(host))
            add_index_path(out, path, (size_t)(end - path));
        else
            text_add_n(out, path, (size_t)(end - path));
        string = end + span(end, "", index);
        lost |=
            !is_served(host) && (out->length - start != (size_t)(string - authority) ||
                                 strncmp(out->data + start, authority, out->length - start) != 0);
    }
    text_add(out, string);
    return lost;
}

void redact_urls(struct text *out, const char *string)
{
    redact(out, string, false);
}

void redact_index_urls(struct text *out, const char *string)
{
    redact(out, string, true);
}

bool redact_changes_index(const char *string)
{
    AUTO_TEXT struct text shown = {0};
    return redact(&shown, string, true);
}

void redact_proxy(struct text *out, const char *address)
{
    const char *at = strrchr(address, '@');
    size_t scheme = strspn(address, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (at != NULL && str_after(address + scheme, "://"))
        text_add_n(out, address, scheme + 3);
    text_add(out, at ? at + 1 : address);
}

/* After an answer of "not found", go turns to the next proxy in its list. */
static void redact_go_proxies(struct text *out, const char *list)
{
    for (;;) {
        size_t length = strcspn(list, ",|");
        /* A password can hold either separator. */
        const char *mark = strstr(list, "://");
        const char *at = mark && mark < list + length ? end_of_user(mark + 3) : NULL;
        if (at != NULL)
            length = (size_t)(at - list) + strcspn(at, ",|");
        /* go takes an address without a scheme for https. */
        const char *scheme = mark && mark < list + length ? "" : "https://";
        AUTO_FREE char *proxy = str_format("%s%.*s", scheme, (int)length, list);
        AUTO_TEXT struct text clean = {0};
        const bool lost = redact(&clean, proxy, true);
        text_add(out, clean.data + strlen(scheme));
        if (list[length] == '\0' || lost)
            return;
        text_add_n(out, list + length, 1);
        list += length + 1;
    }
}

void redact_variable(struct text *out, const char *entry)
{
    AUTO_FREE char *name = str_copy_n(entry, strcspn(entry, "="));
    const char *value = entry + strlen(name) + (entry[strlen(name)] == '=');
    text_add_n(out, entry, (size_t)(value - entry));
    if (str_equal(name, "GOPROXY"))
        redact_go_proxies(out, value);
    else if (strstr(name, "INDEX") || strcasestr(name, "REGISTRY") || str_equal(name, "GOSUMDB"))
        redact_index_urls(out, value);
    else
        redact_urls(out, value);
}
