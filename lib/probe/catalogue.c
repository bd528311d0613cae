#include "probe/catalogue.h"

#include <fnmatch.h>
#include <stdlib.h>

/* The secrets are added to the repository that the hooks have set up. */
const struct group *const catalogue_groups[] = {
    &files_group,
    &metadata_group,
    &environment_group,
    &descriptors_group,
    &processes_group,
    &ipc_group,
    &network_group,
    &terminal_group,
    &kernel_group,
    &hooks_group,
    &secrets_group,
    &daemons_group,
    NULL,
};

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_LEADING_DIR) == 0;
}

static bool is_wanted(const struct strlist *wanted, const char *name)
{
    vec_each (pattern, wanted) {
        if (matches(*pattern, name))
            return true;
    }
    return wanted->count == 0;
}

int catalogue_select(struct catalogue *catalogue, const struct strlist *wanted, struct error *error)
{
    for (const struct group *const *group = catalogue_groups; *group != NULL; group++) {
        for (const struct probe *probe = (*group)->probes; probe->name != NULL; probe++) {
            AUTO_FREE char *name = str_format("%s/%s", (*group)->name, probe->name);
            if (is_wanted(wanted, name))
                vec_push(catalogue, (struct entry){.probe = probe, .name = str_copy(name)});
        }
    }
    vec_each (pattern, wanted) {
        bool used = false;
        vec_each (entry, catalogue)
            used |= matches(*pattern, entry->name);
        if (!used)
            return fail(error, "no probe is named '%s'; --list shows them", *pattern);
    }
    return 0;
}

void catalogue_free(struct catalogue *catalogue)
{
    vec_each (entry, catalogue)
        free(entry->name);
    free(catalogue->items);
}
