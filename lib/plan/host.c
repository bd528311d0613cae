#include "plan/host.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "plan/url_path.h"

enum {
    LONGEST_LABEL = 63
};

static const char *const methods[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"};

unsigned method_bit(const char *method)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (str_equal(method, methods[i]))
            return 1U << i;
    }
    return 0;
}

const char *method_name(unsigned bit)
{
    return methods[__builtin_ctz(bit)];
}

bool host_rule_has_name(const struct host_rule *rule, const char *name)
{
    if (rule->kind != HOST_WILDCARD)
        return rule->kind == HOST_NAME && str_equal(rule->name, name);
    size_t length = strlen(name);
    size_t suffix = strlen(rule->name);
    return suffix == 0 || (length > suffix && name[length - suffix - 1] == '.' &&
                           str_equal(name + length - suffix, rule->name));
}

static bool is_number(const char *label)
{
    const char *hex = str_after(label, "0x");
    return hex ? hex[strspn(hex, "0123456789abcdef")] == '\0'
               : label[strspn(label, "0123456789")] == '\0';
}

bool host_name_canonical(const void *bytes, size_t length, char name[HOST_NAME_SIZE])
{
    const char *given = bytes;
    if (length > 0 && given[length - 1] == '.')
        length--;
    if (length >= HOST_NAME_SIZE)
        return false;

    size_t label = 0;
    for (size_t i = 0; i < length; i++) {
        char c = (char)(given[i] >= 'A' && given[i] <= 'Z' ? given[i] - 'A' + 'a' : given[i]);
        bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
        if (c == '.' && i > label)
            label = i + 1;
        else if (!plain || i - label >= LONGEST_LABEL)
            return false;
        name[i] = c;
    }
    name[length] = '\0';
    /* An empty last label counts as a number too. */
    return !is_number(name + label);
}

static int parse_ports(char *text, struct host_rule *rule, struct error *error)
{
    uint64_t first = 1;
    uint64_t last = UINT16_MAX;
    char *dash = strchr(text, '-');
    if (dash != NULL)
        *dash = '\0';
    if ((dash != NULL || !str_equal(text, "*")) &&
        (parse_number(text, 1, UINT16_MAX, &first, error) < 0 ||
         parse_number(dash ? dash + 1 : text, first, UINT16_MAX, &last, error) < 0))
        return fail(error, "the port must be a number from 1 to 65535, FIRST-LAST or *");
    rule->first_port = (uint16_t)first;
    rule->last_port = (uint16_t)last;
    return 0;
}

static int check_prefix(struct ip_prefix *prefix, struct error *error)
{
    ip_address host_bits = ip_prefix_last((struct ip_prefix){0, prefix->bits});
    if (prefix->first & host_bits) {
        prefix->first &= ~host_bits;
        return fail(error, "the address has bits set after the prefix; did you mean %s?",
                    ip_prefix_format(*prefix).text);
    }
    if (prefix->bits >= 96)
        prefix->first = ip_meaning(prefix->first);
    return 0;
}

static int parse_host(const char *text, struct host_rule *rule, struct error *error)
{
    if (ip_prefix_parse(text, &rule->prefix)) {
        rule->kind = HOST_PREFIX;
        return check_prefix(&rule->prefix, error);
    }
    const char *below = str_after(text, "*.");
    const char *name = below ? below : text;
    rule->kind = *text == '*' ? HOST_WILDCARD : HOST_NAME;
    if (str_equal(text, "*") || host_name_canonical(name, strlen(name), rule->name))
        return 0;

    for (const char *c = name; *c != '\0'; c++) {
        if (*c & 0x80)
            return fail(error, "write an international name in its xn-- form");
    }
    if (strchr(name, '*') != NULL)
        return fail(error, "a wildcard can only be the whole first label, as in *.example.org");
    if (*name == '.')
        return fail(error, "a name cannot start with a dot; for the names below it write *%s",
                    name);
    if (strpbrk(name, ", \t") != NULL)
        return fail(error, "write one host a rule");
    return fail(error, "expected a host name, an address such as 192.0.2.1, or a prefix such as "
                       "192.0.2.0/24");
}

/* Cuts `host` where its ports start, and returns those, or NULL. */
static char *split_ports(char *host)
{
    char *close = strchr(host, ']');
    if (*host == '[' && close != NULL && strchr(":/", close[1]) != NULL) {
        /* Both [PREFIX/LENGTH] and [PREFIX]/LENGTH. */
        char *colon = strchr(close, ':');
        if (colon != NULL)
            *colon = '\0';
        memmove(close, close + 1, strlen(close));
        memmove(host, host + 1, strlen(host));
        return colon ? colon + 1 : NULL;
    }
    char *slash = strchr(host, '/');
    char *colon = strchr(slash && strchr(slash, ':') ? slash : host, ':');
    if (colon == NULL || strchr(colon + 1, ':') != NULL)
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static int explain_url(const char *url, struct error *error)
{
    const char *host = strstr(url, "://") + 3;
    size_t length = strcspn(host, "/?#");
    const char *at = memrchr(host, '@', length);
    if (at != NULL) {
        length -= (size_t)(at + 1 - host);
        host = at + 1;
    }
    bool plain = strncasecmp(url, "http:", 5) == 0 && memchr(host, ':', length) == NULL;
    return fail(error, "a rule names a host, not a URL; write %.*s%s", (int)length, host,
                plain ? ":80" : "");
}

/* Gives what follows the methods. */
static char *take_methods(char *text, struct host_rule *rule)
{
    for (;;) {
        const size_t length = strcspn(text, ", ");
        AUTO_FREE char *word = str_copy_n(text, length);
        if (text[length] == '\0' || method_bit(word) == 0)
            return text;
        rule->methods |= method_bit(word);
        text += length + strspn(text + length, ", ");
    }
}

/* After an address, a slash starts the length of a prefix. */
static int take_path(char *host, struct host_rule *rule, struct error *error)
{
    char *slash = strchr(host, '/');
    AUTO_FREE char *before = str_copy_n(host, strcspn(host, "/"));
    ip_address address;
    if (slash == NULL || *host == '[' || ip_parse(before, &address))
        return 0;
    AUTO_TEXT struct text decoded = {0};
    if (strlen(slash) >= sizeof(rule->path))
        return fail(error, "the path is longer than %zu bytes", sizeof(rule->path) - 1);
    if (strchr(slash, '?') != NULL)
        return fail(error, "a rule is about the path; leave out the '?' and what follows");
    if (!url_path_decode(slash, &decoded) || strpbrk(slash, ", \t\"'") != NULL)
        return fail(error, "write the path as in a URL, without '.', '..' or '//' in it, and "
                           "with %%2C for a comma");
    if (!str_equal(slash, "/**"))
        memcpy(rule->path, slash, strlen(slash) + 1);
    *slash = '\0';
    return 0;
}

static int parse_rule(char *text, struct host_rule *rule, struct error *error)
{
    char *host = take_methods(text, rule);
    char *slash = strrchr(host, '/');
    const bool names_protocol =
        slash != NULL && (strcasecmp(slash, "/udp") == 0 || strcasecmp(slash, "/tcp") == 0) &&
        (slash == strchr(host, '/') || strspn(strchr(host, '/') + 1, "0123456789") > 0);
    rule->udp = names_protocol && strcasecmp(slash, "/udp") == 0;
    if (names_protocol)
        *slash = '\0';
    if (take_path(host, rule, error) < 0)
        return -1;
    char *ports = split_ports(host);
    if (parse_host(host, rule, error) < 0 || (ports != NULL && parse_ports(ports, rule, error) < 0))
        return -1;
    if (host_rule_is_narrow(rule) && (rule->kind == HOST_PREFIX || rule->udp))
        return fail(error, "methods and paths need a host's name, and TCP");
    return 0;
}

/* `rule` has the ports that hold if the text names none. */
static int parse(const char *text, struct host_rule *rule, struct error *error)
{
    if (strstr(text, "://") != NULL)
        return explain_url(text, error);
    AUTO_FREE char *copy = str_copy(text);
    return parse_rule(copy, rule, error) < 0 ? fail_prefix(error, "bad rule '%s'", text) : 0;
}

int host_rule_parse(const char *text, struct host_rule *rule, struct error *error)
{
    *rule = (struct host_rule){.first_port = HOST_DEFAULT_PORT, .last_port = HOST_DEFAULT_PORT};
    return parse(text, rule, error);
}

int host_denial_parse(const char *text, struct host_rule *rule, struct error *error)
{
    *rule = (struct host_rule){.first_port = 1, .last_port = UINT16_MAX};
    return parse(text, rule, error);
}

/* The class of a range that holds the whole prefix. */
static enum ip_class prefix_class(struct ip_prefix prefix)
{
    for (size_t i = 0; i < ip_range_count; i++) {
        if (ip_ranges[i].prefix.bits <= prefix.bits &&
            ip_prefix_has(ip_ranges[i].prefix, prefix.first))
            return ip_ranges[i].class;
    }
    return IP_PUBLIC;
}

int host_grant_parse(const char *text, bool private, struct host_rule *rule, struct error *error)
{
    if (host_rule_parse(text, rule, error) < 0)
        return -1;
    bool numeric = rule->kind == HOST_PREFIX;
    if (numeric ? rule->prefix.first >> 24 == IP4(127U << 24) >> 24 || rule->prefix.first == 1
                : str_equal(rule->name, "localhost"))
        return fail(error, "no rule can reach %s; host-port opens a port of this host's loopback",
                    text);
    enum ip_class class = numeric ? prefix_class(rule->prefix) : IP_PUBLIC;
    if (class == IP_FORBIDDEN)
        return fail(error,
                    "no rule can reach %s: it is link-local, multicast, a tunnel or a "
                    "cloud's metadata service",
                    text);
    if (class == IP_PRIVATE && !private)
        return fail(error, "%s is private; use allow-private", text);
    return 0;
}

static char *format(const struct host_rule *rule, bool is_denial)
{
    struct text text = {0};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (rule->methods & 1U << i)
            text_addf(&text, "%s%s", methods[i], rule->methods >> (i + 1) ? "," : " ");
    }
    if (rule->kind == HOST_PREFIX) {
        struct ip_text host = rule->prefix.bits == 128 ? ip_format(rule->prefix.first)
                                                       : ip_prefix_format(rule->prefix);
        text_addf(&text, ip_is_v4(rule->prefix.first) ? "%s" : "[%s]", host.text);
    } else {
        const char *star = *rule->name ? "*." : "*";
        text_addf(&text, "%s%s", rule->kind == HOST_WILDCARD ? star : "", rule->name);
    }
    if (rule->first_port == 1 && rule->last_port == UINT16_MAX)
        text_add(&text, is_denial ? "" : ":*");
    else if (rule->first_port != rule->last_port)
        text_addf(&text, ":%u-%u", rule->first_port, rule->last_port);
    else if (rule->first_port != HOST_DEFAULT_PORT || rule->kind == HOST_PREFIX || is_denial)
        text_addf(&text, ":%u", rule->first_port);
    text_add(&text, rule->udp ? "/udp" : rule->path);
    return text_take(&text);
}

char *host_rule_format(const struct host_rule *rule)
{
    return format(rule, false);
}

char *host_denial_format(const struct host_rule *rule)
{
    return format(rule, true);
}

int port_pair_parse(const char *text, struct port_pair *pair, struct error *error)
{
    AUTO_FREE char *first = str_copy_n(text, strcspn(text, ":"));
    const char *second = strchr(text, ':') ? strchr(text, ':') + 1 : first;
    uint64_t near, far;
    if (parse_number(first, 1, UINT16_MAX, &near, error) < 0 ||
        parse_number(second, 1, UINT16_MAX, &far, error) < 0)
        return -1;
    *pair = (struct port_pair){(uint16_t)near, (uint16_t)far};
    return 0;
}
