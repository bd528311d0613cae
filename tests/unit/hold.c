/* The host's edits on their way into a copy, and what a holder admits. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "channel/diff.h"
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
    AUTO_DIFF struct diff diff = {0};
    assert_int_equal(diff_find(&(struct diff_scan){host, -1}, &diff, &error), 0);
    assert_int_equal(tree_pack_edits(&(struct tree_source){host}, &diff, spool, &error), 0);

    AUTO_TEXT struct text edits = {0};
    assert_int_equal(lseek(spool, 0, SEEK_SET), 0);
    assert_int_equal(read_all(spool, 1000, &edits), 0);
    AUTO_FREE char *copy = path_join(host, "copy");
    for (size_t length = 1; length <= edits.length; length++) {
        AUTO_TEXT struct text notes = {0};
        AUTO_STRLIST struct strlist names = {0};
        AUTO_CLOSE int input = memfd_create("part", MFD_CLOEXEC);
        assert_int_equal(pwrite(input, edits.data, length, 0), length);
        assert_int_equal(mkdir(copy, 0700), 0);
        assert_int_equal(update_tree(copy, input, &(struct ledger){0}, false, &notes, &error),
                         length == edits.length ? 0 : -1);
        assert_int_equal(directory_list(AT_FDCWD, copy, &names, &error), 0);
        assert_int_equal(names.count, holds(copy, "a", "first") + holds(copy, "b", "second"));
        assert_true(length < edits.length || names.count == 2);
        tree_remove(AT_FDCWD, copy, &error);
    }
    tree_remove(AT_FDCWD, host, &error);
}

static char *describe(const struct diff_scan *scan)
{
    struct error error;
    AUTO_DIFF struct diff diff = {0};
    assert_int_equal(diff_find(scan, &diff, &error), 0);
    AUTO_STRLIST struct strlist lines = {0};
    vec_each (difference, &diff.present)
        strlist_adopt(&lines, str_format("+%s ", difference->below));
    vec_each (difference, &diff.gone)
        strlist_adopt(&lines, str_format("-%s ", difference->below));
    strlist_sort(&lines);
    struct text all = {0};
    vec_each (line, &lines)
        text_add(&all, *line);
    return text_take(&all);
}

static void change_at_random(int root, unsigned *seed)
{
    static const char *const paths[] = {"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a", "b/a/b"};
    const char *path = paths[(size_t)rand_r(seed) % COUNT_OF(paths)];
    const char *other = paths[(size_t)rand_r(seed) % COUNT_OF(paths)];
    struct error ignored;
    const int choice = rand_r(seed) % 8;
    AUTO_CLOSE int fd = choice < 2 ? openat(root, path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (fd >= 0)
        write_all(fd, "x", 1);
    else if (choice < 4)
        mkdirat(root, path, 0700);
    else if (choice == 4)
        tree_remove(root, path, &ignored);
    else if (choice == 5)
        (void)!linkat(root, path, root, other, 0);
    else
        renameat2(root, path, root, other, choice == 6 ? RENAME_EXCHANGE : 0);
}

static void a_comparison_finds_the_same_with_a_notifier_as_without(void **state)
{
    (void)state;
    struct error error;
    char host[] = "/var/tmp/cordon-unit.XXXXXX";
    assert_non_null(mkdtemp(host));
    AUTO_CLOSE int root = open(host, O_PATH);
    AUTO_CLOSE int ledger = memfd_create("ledger", MFD_CLOEXEC);
    struct notifier notifier = notifier_open(memfd_create("notifier", MFD_CLOEXEC));
    size_t differing = 0;
    for (unsigned round = 0, seed = 1; round < 5000; round++) {
        for (int count = rand_r(&seed) % 4; count > 0; count--)
            change_at_random(root, &seed);
        AUTO_FREE char *quick = describe(&(struct diff_scan){host, ledger, &notifier});
        AUTO_FREE char *whole = describe(&(struct diff_scan){host, ledger});
        assert_string_equal(quick, whole);
        differing += *whole != '\0';
        AUTO_DIFF struct diff diff = {0};
        AUTO_TEXT struct text records = {0};
        assert_int_equal(diff_find(&(struct diff_scan){host, ledger}, &diff, &error), 0);
        diff_note(&diff, 0, &records);
        if (rand_r(&seed) % 2)
            assert_int_equal(ledger_append(ledger, &records, &error), 0);
    }
    assert_true(differing > 1000);
    notifier_close(&notifier);
    tree_remove(AT_FDCWD, host, &error);
}

static void an_order_cannot_name_the_action_the_user_or_a_directory_outside(void **state)
{
    (void)state;
    struct error error;
    struct plan plan = {0};
    const struct terms terms = {&plan, MODE_DISCARD, "/work", "/work/start", "nobody"};
    static const char *const records[][2] = {
        {"action", "put"}, {"user", "root"}, {"workdir", "/"}, {"directory", "/workshop"}};
    AUTO_TEXT struct text order = {0};
    for (size_t i = 0; i < COUNT_OF(records); i++)
        request_add(&order, records[i][0], records[i][1]);
    struct accepted_order admission;
    assert_int_equal(order_accept(&order, &terms, &admission, &error), 0);
    assert_string_equal(request_get(&admission.request, "action"), "run");
    assert_string_equal(request_get(&admission.request, "user"), "nobody");
    assert_string_equal(request_get(&admission.request, "workdir"), "/work/start");
    text_free(&admission.request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edits_that_are_cut_short_leave_each_file_old_or_new),
        cmocka_unit_test(a_comparison_finds_the_same_with_a_notifier_as_without),
        cmocka_unit_test(an_order_cannot_name_the_action_the_user_or_a_directory_outside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
