/* A snapshot's manifest and files, with no VM. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "snap/publish.h"
#include "snap/snapshot.h"
#include "unit.h"

#define DIGEST "0123456789abcdef0123456789abcdef"

enum {
    RAM = 32 << 20,
    PAGE = 4096
};

/* As version 1 is written. Snapshots that users have made must go on parsing. */
static const char sample[] = "cordon snapshot 1\n"
                             "created 1700000000\n"
                             "vmm qemu\n"
                             "vmm-version 7.2.0\n"
                             "kvm no\n"
                             "cpu Some Processor\n"
                             "host-kernel 6.1.0\n"
                             "vcpus 2\n"
                             "ram 33554432\n"
                             "disk 33554432\n"
                             "network yes\n"
                             "directory /a b\n"
                             "gated no\n"
                             "word --\n"
                             "word \n"
                             "word 100%25%0a%c3%a9\n"
                             "file-memory 33554432 1 " DIGEST "\n"
                             "file-state 9 1 " DIGEST "\n"
                             "file-disk 9 1 " DIGEST "\n"
                             "file-rootfs 9 1 " DIGEST " /a b/root\n"
                             "file-kernel 9 1 " DIGEST " /vmlinux\n"
                             "file-program 9 1 " DIGEST " /qemu\n";

/* Parses the sample with one piece replaced, and the right sum. */
static int parse_with(const char *old, const char *new, struct snap_manifest *manifest,
                      struct error *error)
{
    const char *place = strstr(sample, old);
    assert_non_null(place);
    AUTO_TEXT struct text text = {0};
    text_addf(&text, "%.*s%s%s", (int)(place - sample), sample, new, place + strlen(old));
    snap_manifest_seal(&text);
    return snap_manifest_parse(cursor_over(text.data, text.length), manifest, error);
}

TEST(a_manifest_of_version_1_is_read_and_written_unchanged)
{
    struct error error;
    struct snap_manifest manifest;
    assert_int_equal(parse_with("", "", &manifest, &error), 0);
    assert_int_equal(manifest.vcpus, 2);
    assert_string_equal(manifest.words.items[1], "");
    assert_string_equal(manifest.words.items[2], "100%\n\xc3\xa9");
    assert_string_equal(manifest.files[PART_ROOTFS].path, "/a b/root");
    AUTO_TEXT struct text text = {0};
    snap_manifest_format(&manifest, &text);
    assert_non_null(str_after(str_after(text.data, sample), "sum "));
    snap_manifest_free(&manifest);
}

TEST(a_forged_manifest_is_refused_with_the_cause)
{
    static const char *const cases[][3] = {
        {"snapshot 1", "snapshot 2", "has version 2"},
        {"cordon", "other", "not that of a snapshot"},
        {"vcpus 2\n", "", "lacks vcpus"},
        {"vcpus 2\n", "vcpus 2\nvcpus 2\n", "twice"},
        {"vcpus 2", "vcpus 4096", "line 8, vcpus"},
        {"vcpus 2", "vcpus", "no value"},
        {"kvm no", "exec no", "no such key"},
        {"vmm qemu", "vmm /bin/sh", "unknown VMM"},
        {"ram 33554432", "ram 67108864", "do not fit"},
        {"file-disk 9", "file-disk 99999999", "do not fit"},
        {"file-state 9", "file-state 99999999999", "do not fit"},
        {"file-state 9 1 " DIGEST, "file-state 9 1 " DIGEST " /etc/shadow", "not describe"},
        {"file-state 9 1 " DIGEST, "file-state 9 1 ../../../../../../../../../../ab",
         "not describe"},
        {" /vmlinux", " vmlinux", "not describe"},
        {"file-state 9 1 " DIGEST "\n", "", "lacks file-state"},
        {"%0a", "%00", "bad escape"},
        {"%a9", "%a", "bad escape"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        struct snap_manifest manifest;
        assert_int_equal(parse_with(cases[i][0], cases[i][1], &manifest, &error), -1);
        if (strstr(error.text, cases[i][2]) == NULL)
            assert_string_equal(error.text, cases[i][2]);
        snap_manifest_free(&manifest);
    }
}

TEST(any_cut_or_changed_byte_of_a_manifest_is_noticed)
{
    AUTO_TEXT struct text text = {0};
    text_add(&text, sample);
    snap_manifest_seal(&text);
    for (size_t at = 0; at < text.length; at++) {
        struct error error;
        struct snap_manifest manifest;
        assert_int_equal(snap_manifest_parse(cursor_over(text.data, at), &manifest, &error), -1);
        snap_manifest_free(&manifest);
        text.data[at] ^= 1;
        assert_int_equal(
            snap_manifest_parse(cursor_over(text.data, text.length), &manifest, &error), -1);
        snap_manifest_free(&manifest);
        text.data[at] ^= 1;
    }
}

static int file_with(const char *word, off_t offset, off_t size)
{
    int fd = memfd_create("part", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, size), 0);
    assert_int_equal(pwrite(fd, word, strlen(word), offset), strlen(word));
    return fd;
}

static bool alike(int one, int other)
{
    struct checksum sums[2];
    assert_int_equal(contents_copy(one, RAM, -1, &sums[0]), 0);
    assert_int_equal(contents_copy(other, RAM, -1, &sums[1]), 0);
    return str_equal(sums[0].hex, sums[1].hex);
}

TEST(a_copy_is_sparse_and_a_checksum_sees_places_but_not_holes)
{
    static const char zeroes[64 * PAGE];
    AUTO_CLOSE int dense = file_with("word", RAM - 4, RAM);
    AUTO_CLOSE int shifted = file_with("word", RAM - 4 - PAGE, RAM);
    AUTO_CLOSE int copy = memfd_create("copy", MFD_CLOEXEC);
    assert_int_equal(pwrite(dense, zeroes, sizeof(zeroes), 0), sizeof(zeroes));
    assert_int_equal(contents_copy(dense, RAM, copy, NULL), 0);
    char end[5] = "";
    assert_int_equal(pread(copy, end, 5, RAM - 4), 4);
    assert_string_equal(end, "word");
    assert_true(lseek(copy, 0, SEEK_DATA) > 0);
    assert_true(alike(dense, copy));
    assert_false(alike(dense, shifted));
}

TEST(a_packed_file_unpacks_to_the_same_and_only_within_its_size)
{
    AUTO_CLOSE int whole = file_with("word", RAM - PAGE - 2, RAM);
    AUTO_CLOSE int packed = memfd_create("packed", MFD_CLOEXEC);
    AUTO_CLOSE int again = memfd_create("again", MFD_CLOEXEC);
    assert_int_equal(contents_pack(whole, RAM, packed), 0);
    assert_int_equal(lseek(packed, 0, SEEK_END), 2 * (8 + PAGE));
    assert_int_equal(contents_unpack(packed, RAM, again), 0);
    assert_true(alike(whole, again));
    assert_int_equal(contents_unpack(packed, RAM - 1, again), -1);
    assert_int_equal(ftruncate(packed, PAGE), 0);
    assert_int_equal(contents_unpack(packed, RAM, again), -1);
}

static int publish(const char *target, const char *word)
{
    struct error error;
    struct snap_manifest manifest;
    assert_int_equal(parse_with("", "", &manifest, &error), 0);
    AUTO_CLOSE int memory = file_with(word, PAGE, RAM);
    AUTO_CLOSE int other = file_with(word, 0, PAGE);
    const int result =
        snap_publish(target, &manifest, (int[]){memory, other, other, -1, -1}, -1, &error);
    snap_manifest_free(&manifest);
    return result;
}

static void need_ptrace(void)
{
    const pid_t pid = fork();
    if (pid == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0);
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (status != 0)
        SKIP("this host allows no ptrace");
}

/* Returns false if it finished in fewer system calls. */
static bool publish_and_die(const char *target, unsigned stops)
{
    const pid_t pid = fork();
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(1);
        raise(SIGSTOP);
        _exit(publish(target, "new") < 0);
    }
    int status;
    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
        if (stops-- == 0)
            kill(pid, SIGKILL);
        else
            ptrace(PTRACE_SYSCALL, pid, NULL, NULL);
    }
    return WIFSIGNALED(status);
}

/* The first letter of the word in a snapshot that is whole. */
static char word_in(const char *target)
{
    struct error error;
    struct snapshot *snapshot = snapshot_open(target, &error);
    assert_non_null(snapshot);
    snapshot->thorough = true;
    for (enum snap_part part = 0; part < PARTS_INSIDE; part++)
        assert_int_equal(snapshot_check_part(snapshot, part, &error), 0);
    char letter = 0;
    AUTO_CLOSE int copy = snapshot_copy_part(snapshot, PART_STATE, &error);
    assert_int_equal(read(copy, &letter, 1), 1);
    snapshot_close(snapshot);
    return letter;
}

TEST(a_kill_at_any_system_call_leaves_the_old_snapshot_or_the_new)
{
    need_ptrace();
    struct error error;
    char parent[] = "/dev/shm/cordon-snap.XXXXXX";
    assert_non_null(mkdtemp(parent));
    AUTO_FREE char *target = path_join(parent, "snap");
    unsigned replaced = 0;
    unsigned stops = 0;
    for (bool died = true; died; stops += 2) {
        AUTO_STRLIST struct strlist names = {0};
        assert_int_equal(publish(target, "old"), 0);
        assert_int_equal(directory_list(AT_FDCWD, parent, &names, &error), 0);
        assert_int_equal(names.count, 1);
        died = publish_and_die(target, stops);
        replaced += word_in(target) == 'n';
    }
    tree_remove(AT_FDCWD, parent, &error);
    assert_in_range(replaced, 2, stops / 2 - 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_of_version_1_is_read_and_written_unchanged),
        cmocka_unit_test(a_forged_manifest_is_refused_with_the_cause),
        cmocka_unit_test(any_cut_or_changed_byte_of_a_manifest_is_noticed),
        cmocka_unit_test(a_copy_is_sparse_and_a_checksum_sees_places_but_not_holes),
        cmocka_unit_test(a_packed_file_unpacks_to_the_same_and_only_within_its_size),
        cmocka_unit_test(a_kill_at_any_system_call_leaves_the_old_snapshot_or_the_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
