/* uv.toml. Its options stand at the top, or under [pip], and each [[index]] is a table. */
#include <string.h>

#include "settings/packages.h"
#include "settings/redact.h"
#include "settings/toml.h"

#define INDEX_KEYS "index-url,extra-index-url,find-links"

static const char plain_keys[] =
    "allow-insecure-host,compile-bytecode,concurrent-builds,concurrent-downloads,"
    "concurrent-installs,exclude-newer,exclude-newer-package,fork-strategy,index-strategy,"
    "link-mode,native-tls,no-binary,no-binary-package,no-build,no-build-isolation,"
    "no-build-package,no-cache,no-index,no-sources,offline,only-binary,prerelease,preview,"
    "python-downloads,python-preference,require-hashes,required-version,resolution,system-certs,"
    "verify-hashes";

static const char table_keys[] =
    "url,name,default,explicit,format,authenticate,ignore-error-codes,exclude-newer";

/* The parts of a key that come after any "pip". */
static char *const *option_of(const struct toml_value *value)
{
    return value->key.items + (value->key.count > 1 && str_equal(value->key.items[0], "pip"));
}

static bool is_of_index(const struct toml_value *value)
{
    char *const *option = option_of(value);
    return value->table != 0 && str_equal(option[0], "index") && option[1] != NULL &&
           option[2] == NULL && str_list_has(table_keys, ',', option[1]);
}

static bool has_addresses(const struct toml_value *value)
{
    char *const *option = option_of(value);
    return is_of_index(value) ? str_equal(option[1], "url")
                              : str_list_has(INDEX_KEYS, ',', option[0]);
}

static void add_value(struct text *out, const struct toml_value *value, char *const *key)
{
    for (char *const *part = key; *part != NULL; part++) {
        text_add(out, part > key ? "." : "");
        toml_add_string(out, *part);
    }
    text_add(out, value->is_array ? " = [" : " = ");
    vec_each (item, &value->items) {
        AUTO_TEXT struct text clean = {0};
        (has_addresses(value) ? redact_index_urls : redact_urls)(&clean, item->text);
        text_add(out, item > value->items.items ? ", " : "");
        (item->is_string ? toml_add_string : text_add)(out, text_string(&clean));
    }
    text_add(out, value->is_array ? "]\n" : "\n");
}

/* Whether uv tries no other index after the one that this value is of. */
static bool is_last_resort(const struct toml *toml, const struct toml_value *address)
{
    if (!is_of_index(address))
        return str_equal(option_of(address)[0], "index-url");
    vec_each (value, &toml->values) {
        if (value->table == address->table && is_of_index(value) && value->items.count == 1 &&
            str_list_has("default,explicit", ',', option_of(value)[1]) &&
            str_equal(value->items.items[0].text, "true"))
            return true;
    }
    return false;
}

/*
 * A server that wants a password stops uv. One that has no such path does not, and uv then takes a
 * package of that name from the next index. Some servers answer so to whoever has no token.
 */
bool uv_settings_would_fall_back(const char *toml)
{
    AUTO_TOML struct toml parsed = {0};
    toml_parse(toml, &parsed);
    vec_each (value, &parsed.values) {
        if (value->key.count == 0 || !has_addresses(value) || is_last_resort(&parsed, value))
            continue;
        vec_each (item, &value->items) {
            if (redact_changes_index(item->text))
                return true;
        }
    }
    return false;
}

void uv_settings_show(const char *toml, bool forbids_indexes, struct text *shown)
{
    AUTO_TOML struct toml parsed = {0};
    toml_parse(toml, &parsed);
    /* With half of its settings, uv could turn to the public index. */
    if (parsed.invalid) {
        text_add(shown, "cordon cannot read the original of this file\n");
        return;
    }
    if (forbids_indexes)
        text_add(shown, "# cordon withheld the token of an index, so uv may use none.\n"
                        "no-index = true\npip.no-index = true\n");
    AUTO_TEXT struct text tables = {0};
    size_t table = 0;
    vec_each (value, &parsed.values) {
        char *const *option = option_of(value);
        if (is_of_index(value)) {
            if (value->table != table)
                text_add(&tables, option > value->key.items ? "[[pip.index]]\n" : "[[index]]\n");
            table = value->table;
            add_value(&tables, value, option + 1);
        } else if (!value->is_nested && !(forbids_indexes && str_equal(*option, "no-index")) &&
                   (has_addresses(value) || str_list_has(plain_keys, ',', *option))) {
            add_value(shown, value, value->key.items);
        }
    }
    text_add(shown, text_string(&tables));
}
