#include "store/images.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/tool.h"
#include "store/catalog.h"
#include "store/size.h"

enum {
    SETTINGS_MOST = 16 << 20,
    /* An image can be collected, or its source changed, between rootfsmk's end and the lock. */
    ATTEMPTS = 3,
    SHORT_DIGITS = 12,
};

static const char *const policies[] = {"missing", "always", "never"};

int pull_policy_parse(const char *word, enum pull_policy *policy, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        if (str_equal(word, policies[i])) {
            *policy = (enum pull_policy)i;
            return 0;
        }
    }
    return fail(error, "'%s' is not missing, always or never", word);
}

static int run_rootfsmk(const struct strlist *words, const struct best_effort *effort,
                        struct error *error)
{
    if (effort != NULL)
        best_effort_hand_on(effort);
    const int status = tool_run(words, -1, error);
    /* The user meant it for this process, which has passed it on. */
    if (status == EXIT_SIGNAL_BASE + SIGINT || status == EXIT_SIGNAL_BASE + SIGTERM)
        raise(status - EXIT_SIGNAL_BASE);
    if (status > EXIT_SIGNAL_BASE)
        return fail(error, "rootfsmk was ended by signal %d", status - EXIT_SIGNAL_BASE);
    if (status > 0)
        return fail(error, "%s", "");
    return status;
}

static int have_made(const struct image_request *request, struct error *error)
{
    AUTO_STRLIST struct strlist words = {0};
    strlist_add(&words, "rootfsmk");
    strlist_add(&words, request->form == IMAGE_EXT4 ? "--store=ext4" : "--store=directory");
    strlist_adopt(&words, str_format("--pull=%s", policies[request->pull]));
    if (request->plain_http)
        strlist_add(&words, "--plain-http");
    strlist_add(&words, "--");
    strlist_add(&words, request->reference);
    return run_rootfsmk(&words, request->effort, error);
}

/* Gives 1, 0 if the image or that form of it is not stored, or -1. */
static int take(const char *store, const char *digits, enum image_form form,
                struct stored_image *image, struct error *error)
{
    AUTO_CLOSE int lock = catalog_hold(store, digits);
    if (lock < 0 || faccessat(lock, catalog_form(form), F_OK, 0) < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot use %s/%s", store, digits);
    AUTO_TEXT struct text settings = {0};
    if (file_read(lock, CATALOG_SETTINGS, SETTINGS_MOST, &settings, error) < 0)
        return fail_prefix(error, "%s/%s", store, digits);
    *image = (struct stored_image){
        .path = str_format("%s/%s/%s", store, digits, catalog_form(form)),
        .digest = str_format("sha256:%s", digits),
        .settings = settings,
        .lock = fd_take(&lock),
    };
    settings = (struct text){0};
    return 1;
}

int stored_image_open(const struct image_request *request, struct stored_image *image,
                      struct error *error)
{
    *image = (struct stored_image){.lock = -1};
    AUTO_FREE char *store = catalog_path(error);
    if (store == NULL)
        return -1;
    for (int attempt = 0;; attempt++) {
        AUTO_IMAGE_NAME struct image_name name = {0};
        if (catalog_find(store, request->reference, &name, error) < 0)
            return -1;
        if (name.kind == ORIGIN_SAVED && request->pull == PULL_ALWAYS && attempt == 0)
            report("warning: %s is a saved image, so nothing is pulled; docker://%s names a "
                   "registry's",
                   request->reference, request->reference);
        const bool is_due =
            name.is_stream || (name.kind == ORIGIN_REGISTRY && request->pull == PULL_ALWAYS);
        const int found =
            is_due && attempt == 0 ? 0 : take(store, name.digits, request->form, image, error);
        if (found != 0)
            return found < 0 ? -1 : 0;
        if (attempt == ATTEMPTS)
            return fail(error, "%s changes each time that it is stored; try again once it is still",
                        request->reference);
        if (have_made(request, error) < 0)
            return -1;
    }
}

void stored_image_close(struct stored_image *image)
{
    if (image->path != NULL)
        cleanup_close(&image->lock);
    free(image->path);
    free(image->digest);
    text_free(&image->settings);
    *image = (struct stored_image){.lock = -1};
}

int stored_image_check_name(const char *name, struct error *error)
{
    AUTO_IMAGE_NAME struct image_name checked = {0};
    return catalog_saved_name(name, &checked, error);
}

int stored_image_save(const struct stored_image *base, const char *upper,
                      const struct strlist *left_out, const char *name,
                      const struct best_effort *effort, struct error *error)
{
    AUTO_STRLIST struct strlist words = {0};
    strlist_add(&words, "rootfsmk");
    strlist_adopt(&words, str_format("--save=%s", name));
    strlist_adopt(&words, str_format("--upper=%s", upper));
    vec_each (path, left_out)
        strlist_adopt(&words, str_format("--leave-out=%s", *path));
    strlist_add(&words, base->digest);
    return run_rootfsmk(&words, effort, error);
}

static bool has_form(int image, enum image_form form)
{
    return faccessat(image, catalog_form(form), F_OK, 0) == 0;
}

static void add_row(const char *store, const struct image_name *name, struct strlist *rows)
{
    static const char *const origins[] = {"pulled", "file", "saved"};
    static const char *const forms[] = {"-", "directory", "ext4", "directory,ext4"};
    AUTO_CLOSE int image = catalog_hold(store, name->digits);
    if (image < 0)
        return;
    AUTO_FREE char *path = path_join(store, name->digits);
    uint64_t bytes = 0;
    size_of_tree(path, &bytes);
    AUTO_FREE char *size = size_in_words(bytes);
    AUTO_TEXT struct text shown = {0};
    text_add_printable(&shown, name->text);
    strlist_adopt(
        rows,
        str_format("%-40s %-6s %.*s %10s  %s\n", text_string(&shown), origins[name->kind],
                   SHORT_DIGITS, name->digits, size,
                   forms[has_form(image, IMAGE_DIRECTORY) + 2 * has_form(image, IMAGE_EXT4)]));
}

int stored_images_list(struct text *table, struct error *error)
{
    AUTO_FREE char *store = catalog_path(error);
    if (store == NULL)
        return -1;
    AUTO_IMAGE_NAMES image_names names = {0};
    AUTO_STRLIST struct strlist rows = {0};
    catalog_list(store, &names);
    vec_each (name, &names)
        add_row(store, name, &rows);
    strlist_sort(&rows);
    text_addf(table, "%-40s %-6s %-12s %10s  %s\n", "NAME", "ORIGIN", "DIGEST", "SIZE", "FORMS");
    vec_each (row, &rows)
        text_add(table, *row);
    return 0;
}
