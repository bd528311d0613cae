#include "root.h"

#include <string.h>

#include "base/path.h"
#include "base/program.h"
#include "chain/walls.h"
#include "channel/request.h"
#include "ns/image.h"
#include "store/chosen.h"

static void read_settings(const struct text *records, struct image_settings *settings)
{
    struct cursor rest = cursor_over(records->data, records->length);
    for (const char *entry; (entry = request_next(&rest, "env")) != NULL;) {
        if (strchr(entry, '=') != NULL)
            strlist_add(&settings->variables, entry);
    }
    settings->directory = request_get(records, "workdir");
}

int root_open(struct root *root, struct view *view, struct error *error)
{
    const struct plan *plan = view->plan;
    if (chosen_image_check(plan, false, error) < 0)
        return -1;
    if (plan_last(plan, KEY_IMAGE) == NULL)
        return 0;
    const struct rule *saved = plan_last(plan, KEY_SAVE_IMAGE);
    if (saved != NULL && note_get_fd(NOTE_COMMANDS) >= 0)
        return fail(error, "--save-image cannot go with --hold");
    if (saved != NULL && stored_image_check_name(saved->value, error) < 0)
        return fail_at(saved, error);
    AUTO_FREE char *parent = dirs_cache("copies", error);
    if (parent == NULL || chosen_image_open(plan, IMAGE_DIRECTORY, &root->image, error) < 0 ||
        run_directory_make(parent, &root->layer, error) < 0)
        return -1;
    read_settings(&root->image.settings, &root->settings);
    view->image = root->image.path;
    view->image_layer = root->layer.path;
    return 0;
}

void root_save(const struct root *root, const struct plan *plan, struct run *run,
               const struct child *signals)
{
    const struct rule *saved = plan_last(plan, KEY_SAVE_IMAGE);
    if (saved == NULL)
        return;
    if (!run_was_undisturbed(run) || run->end.status != 0) {
        report("the image %s was not saved, since the command failed", saved->value);
        return;
    }
    AUTO_STRLIST struct strlist left_out = {0};
    image_list_fittings(plan, &left_out);
    AUTO_FREE char *upper = path_join(root->layer.path, "upper");
    struct error error;
    /* A signal cancels it. The next run then removes the layer. */
    if (child_restore_signals(signals, &error) == 0 &&
        stored_image_save(&root->image, upper, &left_out, saved->value, &plan->effort, &error) == 0)
        return;
    if (*error.text == '\0')
        error_set(&error, "the image %s was not saved", saved->value);
    run_fail(run, &error);
}

void root_close(struct root *root)
{
    image_remove_layer(&root->layer);
    strlist_free(&root->settings.variables);
    stored_image_close(&root->image);
}
