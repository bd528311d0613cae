#include "store/chosen.h"

int chosen_image_check(const struct plan *plan, bool is_vm, struct error *error)
{
    const struct rule *needy = plan_last(plan, KEY_SAVE_IMAGE);
    if (needy == NULL && !is_vm && plan_number(plan, KEY_ROOT, false))
        needy = plan_last(plan, KEY_ROOT);
    plan_each_flag (flag, plan)
        needy = flag->key == KEY_PULL || flag->key == KEY_PLAIN_HTTP ? flag : needy;
    if (needy == NULL || plan_last(plan, KEY_IMAGE) != NULL)
        return 0;
    error_set(error, "this needs an image; name one with --image");
    return fail_at(needy, error);
}

int chosen_image_open(const struct plan *plan, enum image_form form, struct stored_image *image,
                      struct error *error)
{
    const struct image_request request = {
        .reference = plan_last(plan, KEY_IMAGE)->value,
        .form = form,
        .pull = (enum pull_policy)plan_number(plan, KEY_PULL, PULL_MISSING),
        .plain_http = plan_number(plan, KEY_PLAIN_HTTP, false),
        .effort = &plan->effort,
    };
    if (stored_image_open(&request, image, error) == 0)
        return 0;
    return *error->text ? -1 : fail(error, "cannot use the image %s", request.reference);
}
