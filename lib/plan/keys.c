#include "plan/keys.h"

#include <stddef.h>

const struct key_spec key_specs[KEY_COUNT] = {
#define KEY(id, ...) [KEY_##id] = {__VA_ARGS__},
#include "plan/keys/all.def"
#undef KEY
};

const char *key_flag(enum key key, unsigned programs)
{
    const struct key_spec *spec = &key_specs[key];
    /* These two have keys of the same name. */
    if ((programs & FOR_SCWRAP) && (programs & FOR_EGRESSCTL) && spec->cordon_flag != NULL)
        return spec->cordon_flag;
    return spec->flag ? spec->flag : spec->name;
}

bool key_is_path(enum key key)
{
    return key_specs[key].kind <= VALUE_REQUIRED_PATH;
}
