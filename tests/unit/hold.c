/* The host's edits on their way into a copy, and what a holder admits. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "channel/edits.h"
#include "channel/request.h"
#include "guest/update.h"
#include "hold/order.h"
#include "unit.h"

static void put(const char *root, const char *name, const char *contents)
{
    struct error error;
    AUTO_FREE char *path = path_join(root, name);
    assert_int_equal(file_replace(AT_FDCWD, path, contents, strlen(contents), &error), 0);
}

static bool holds(const char *root, const char *name, const char *contents)
{
    struct error error;
    AUTO_FREE char *path = path_join(root, name);
    AUTO_TEXT struct text text = {0};
    return file_read(AT_FDCWD, path, 100, &text, &error) == 0 && str_equal(text.data, contents);
}

static void edits_that_are_cut_short_leave_each_file_old_or_new(void **state)
{
    (void)state;
    struct error error;
    char host[] = "/tmp/cordon-unit.XXXXXX";
    assert_non_null(mkdtemp(host));
    put(host, "a", "first");
    put(host, "b", "second");
    AUTO_CLOSE int spool = memfd_create("edits", MFD_CLOEXEC);
    AUTO_CLOSE int record = memfd_create("ledger", MFD_CLOEXEC);
    const struct edit_scan scan = {host, .since = UINT64_MAX};
    assert_int_equal(edits_write(&scan, &(struct ledger){0}, spool, record, &error), 0);
    AUTO_LEDGER struct ledger ledger = {0};
    assert_int_equal(ledger_load(&ledger, record, false, &error), 0);
    assert_int_equal(edits_exist(&scan, &ledger, &error), 0);
    put(host, "a", "other");
    assert_int_equal(edits_exist(&scan, &ledger, &error), 1);

    AUTO_TEXT struct text edits = {0};
    assert_int_equal(lseek(spool, 0, SEEK_SET), 0);
    assert_int_equal(read_all(spool, 1000, &edits), 0);
    AUTO_FREE char *copy = path_join(host, "copy");
    for (size_t length = 1; length <= edits.length; length++) {
        AUTO_TEXT struct text notes = {0};
        AUTO_STRLIST struct strlist names = {0};
        FILE *input = fmemopen(edits.data, length, "r");
        assert_int_equal(mkdir(copy, 0700), 0);
        assert_int_equal(update_tree(copy, input, &(struct ledger){0}, &notes, &error),
                         length == edits.length ? 0 : -1);
        fclose(input);
        assert_int_equal(directory_list(AT_FDCWD, copy, &names, &error), 0);
        assert_int_equal(names.count, holds(copy, "a", "first") + holds(copy, "b", "second"));
        assert_true(length < edits.length || names.count == 2);
        tree_remove(AT_FDCWD, copy, &error);
    }
    tree_remove(AT_FDCWD, host, &error);
}

static void a_proposal_counts_only_once_it_is_accepted(void **state)
{
    (void)state;
    struct error error;
    AUTO_TEXT struct text records = {0};
    ledger_note(&records, "old", &(struct stat){.st_mode = S_IFREG});
    ledger_note(&records, "/old", NULL);
    ledger_note(&records, "/new", &(struct stat){.st_mode = S_IFREG});
    AUTO_CLOSE int fd = memfd_create("ledger", MFD_CLOEXEC);
    assert_int_equal(ledger_store(&(struct ledger){0}, &records, fd, &error), 0);
    for (int accepts = 0; accepts < 2; accepts++) {
        AUTO_LEDGER struct ledger ledger = {0};
        assert_int_equal(ledger_load(&ledger, fd, accepts, &error), 0);
        assert_int_equal(ledger.known.count, 1);
        assert_non_null(ledger_find(&ledger, accepts ? "new" : "old"));
    }
}

static void an_order_cannot_name_the_action_the_user_or_a_directory_outside(void **state)
{
    (void)state;
    struct error error;
    struct policy policy = {0};
    const struct terms terms = {&policy, MODE_DISCARD, "/work", "/work/start", "nobody"};
    static const char *const records[][2] = {
        {"action", "put"}, {"user", "root"}, {"workdir", "/"}, {"directory", "/workshop"}};
    AUTO_TEXT struct text order = {0};
    for (size_t i = 0; i < COUNT_OF(records); i++)
        request_add(&order, records[i][0], records[i][1]);
    struct admission admission;
    assert_int_equal(order_admit(&order, &terms, &admission, &error), 0);
    assert_string_equal(request_get(&admission.request, "action"), "run");
    assert_string_equal(request_get(&admission.request, "user"), "nobody");
    assert_string_equal(request_get(&admission.request, "workdir"), "/work/start");
    text_free(&admission.request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edits_that_are_cut_short_leave_each_file_old_or_new),
        cmocka_unit_test(a_proposal_counts_only_once_it_is_accepted),
        cmocka_unit_test(an_order_cannot_name_the_action_the_user_or_a_directory_outside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
