/* cordon --profiles. */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/program.h"
#include "launch.h"
#include "policy/profiles.h"
#include "policy/registry.h"

typedef void row_writer(struct text *out, const char *name, const char *summary);

static void add_json_row(struct text *out, const char *name, const char *summary)
{
    AUTO_TEXT struct text line = {0};
    json_begin_object(&line, NULL);
    json_add_string(&line, "name", name);
    json_add_string(&line, "summary", summary);
    json_end_object(&line);
    text_addf(out, "%s\n", line.data);
}

static void add_plain_row(struct text *out, const char *name, const char *summary)
{
    const size_t start = out->length;
    text_add_printable(out, name);
    text_addf(out, "%*s", out->length - start < 10 ? (int)(12 - (out->length - start)) : 2, "");
    text_add_printable(out, summary);
    text_add(out, "\n");
}

static bool is_built_in(const char *name)
{
    for (const struct profile *profile = built_in_profiles; profile->name != NULL; profile++) {
        if (str_equal(name, profile->name))
            return true;
    }
    return false;
}

static void add_users(struct text *out, row_writer *add_row)
{
    AUTO_FREE char *directory = dirs_config();
    AUTO_STRLIST struct strlist names = {0};
    struct error none;
    if (directory == NULL || directory_list(AT_FDCWD, directory, &names, &none) < 0)
        return;
    strlist_sort(&names);
    vec_each (file, &names) {
        const char *ending = strrchr(*file, '.');
        if (ending == NULL || !str_equal(ending, ".ini"))
            continue;
        AUTO_FREE char *name = str_copy_n(*file, (size_t)(ending - *file));
        AUTO_FREE char *summary = str_format("Your own, in %s/%s", directory, *file);
        if (!is_built_in(name) && !str_list_has(REGISTRY_PROFILES, ',', name))
            add_row(out, name, summary);
    }
}

int list_profiles(bool json)
{
    row_writer *const add_row = json ? add_json_row : add_plain_row;
    AUTO_TEXT struct text out = {0};
    for (const struct profile *profile = built_in_profiles; profile->name != NULL; profile++)
        add_row(&out, profile->name, profile->summary);
    AUTO_STRLIST struct strlist registries = {0};
    strlist_add_split(&registries, REGISTRY_PROFILES, ',');
    vec_each (name, &registries)
        add_row(&out, *name, "The hosts of this registry, as your own client is set up.");
    add_users(&out, add_row);
    fputs(out.data, stdout);
    return finish_output(0);
}
