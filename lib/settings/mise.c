/* mise's config.toml, whose [env] and [settings] can hold tokens. */

#include "settings/packages.h"
#include "settings/toml.h"

/* A tool is NAME = VERSION, NAME = [VERSION, ...] or NAME = { version = VERSION, ... }. */
static bool is_version(const struct toml_value *value)
{
    const struct strlist *key = &value->key;
    return !value->is_nested && key->count >= 2 && str_equal(key->items[0], "tools") &&
           (key->count == 2 || (key->count == 3 && str_equal(key->items[2], "version")));
}

void mise_settings_show(const char *toml, struct text *shown)
{
    AUTO_TOML struct toml parsed = {0};
    toml_parse(toml, &parsed);
    /* Without a version, a shim would run the system's program. */
    if (parsed.invalid) {
        text_add(shown, "cordon cannot read the original of this file\n");
        return;
    }
    vec_each (value, &parsed.values) {
        if (!is_version(value))
            continue;
        text_add(shown, shown->length ? "" : "[tools]\n");
        toml_add_string(shown, value->key.items[1]);
        text_add(shown, " = [");
        vec_each (item, &value->items) {
            text_add(shown, item > value->items.items ? ", " : "");
            toml_add_string(shown, item->text);
        }
        text_add(shown, "]\n");
    }
}
