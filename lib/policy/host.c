#include "policy/host.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

static bool is_address(const char *host)
{
    AUTO_FREE char *address = str_copy_n(host, strcspn(host, "/"));
    const char *bits = strchr(host, '/');
    bool six = strchr(address, ':') != NULL;
    struct in6_addr binary;
    struct error ignored;
    uint64_t length;
    return inet_pton(six ? AF_INET6 : AF_INET, address, &binary) == 1 &&
           (bits == NULL || parse_number(bits + 1, 0, six ? 128 : 32, &length, &ignored) == 0);
}

static bool is_name(const char *host)
{
    const char *label = str_after(host, "*.") ? host + 2 : host;
    for (;;) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > 63)
            return false;
        /* A last label that starts with a digit is some resolver's way to write an address. */
        if (label[length] != '.')
            return label[length] == '\0' && !isdigit((unsigned char)*label) && strlen(host) <= 253;
        label += length + 1;
    }
}

int check_host(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    char *host = rule->value;
    if (strstr(host, "://") != NULL)
        return fail(error, "a URL cannot be a rule; give its host, with :PORT unless that is 443");
    char *port = strrchr(host, ':');
    char *bracket = *host == '[' ? strchr(host, ']') : NULL;
    if (port != NULL && (bracket ? port < bracket : port != strchr(host, ':')))
        port = NULL;
    rule->number = 443;
    if (port != NULL && parse_number(port + 1, 1, 65535, &rule->number, error) < 0)
        return fail_prefix(error, "the port of %s", host);
    if (port != NULL)
        *port = '\0';
    if (bracket != NULL) {
        memmove(bracket, bracket + 1, strlen(bracket));
        memmove(host, host + 1, strlen(host));
    }
    for (char *c = host; *c != '\0'; c++)
        *c = (char)(*c == '.' && c[1] == '\0' ? '\0' : tolower((unsigned char)*c));
    if (!is_address(host) && !is_name(host))
        return fail(error, "'%s' is not a host name, *.name, address or address/bits", host);
    return 0;
}
