#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "secret/clients.h"

#define SPACE " \t\r\n"

/* "" at the end. */
static char *next_word(const char **rest, bool is_keyword)
{
    const char *at = *rest + strspn(*rest, SPACE);
    while (is_keyword && *at == '#') {
        at += strcspn(at, "\n");
        at += strspn(at, SPACE);
    }
    const bool is_quoted = *at == '"';
    struct text word = {0};
    for (at += is_quoted; *at != '\0' && (is_quoted ? *at != '"' : !strchr(SPACE, *at)); at++) {
        at += is_quoted && *at == '\\' && at[1] != '\0';
        text_add_n(&word, at, 1);
    }
    *rest = at + (*at != '\0');
    return text_take(&word);
}

static void replace(char **place, const char *value)
{
    free(*place);
    *place = str_copy(value);
}

/* "default" is passed over: it would go to every host that a setting names. */
bool netrc_find(const char *netrc, const char *host, char **user, char **password)
{
    const char *rest = str_after(netrc, "\xef\xbb\xbf") ?: netrc;
    bool is_wanted = false;
    *user = str_copy("");
    *password = str_copy("");
    while (*rest != '\0') {
        AUTO_FREE char *key = next_word(&rest, true);
        if (is_wanted && str_list_has("machine,default", ',', key))
            break;
        if (str_equal(key, "macdef"))
            rest = strstr(rest, "\n\n") ?: strstr(rest, "\n\r\n") ?: "";
        if (!str_list_has("machine,login,user,password,account", ',', key))
            continue;
        AUTO_FREE char *value = next_word(&rest, false);
        if (str_equal(key, "machine"))
            is_wanted = strcasecmp(value, host) == 0;
        else if (is_wanted && !str_equal(key, "account"))
            replace(str_equal(key, "password") ? password : user, value);
    }
    return **user != '\0' || **password != '\0';
}
