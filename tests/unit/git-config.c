/* Our reader and writer of git's configuration against git itself, on seeded random files. */
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "git/config.h"

#define PICK(list) (list)[(size_t)rand_r(seed) % COUNT_OF(list)]

static void add_random_file(struct text *file, unsigned *seed)
{
    static const char *const starts[] = {"", "", "[a]", "\xef\xbb\xbf", "\xef\xbb\xbf[a]\n"};
    static const char *const lines[] = {
        "[Core]", "[a.B]", "[a \"B\"]", "[a.b\t\"\\c\\\"]\"]", "[ \"x\"]", "[a \"\"]", "[-.]", "k",
        "K-1 =",  "\tk=",  "k = v",     "k = \"v\"",           "# c",      ";",
    };
    static const char *const bits[] = {
        " ",    " ", "\t",   "\r",     "v",  "v",   "\"\"", "\" ;\"", "\"",
        "#",    ";", "\\\n", "\\\r\n", "\\", "\\n", "\\t",  "\\b",    "\\\\",
        "\\\"", "=", "[b]",  "\xe9",   "\f", ".",   "\v",
    };
    static const char *const ends[] = {"\n", "\n", "\n", "\r\n", "\r\n", ""};
    text_add(file, PICK(starts));
    for (int count = rand_r(seed) % 5; count >= 0; count--) {
        const char *line = PICK(lines);
        text_add(file, line);
        for (int n = strchr(line, '=') ? rand_r(seed) % 5 : rand_r(seed) % 8 == 0; n > 0; n--)
            text_add(file, PICK(bits));
        text_add(file, PICK(ends));
    }
}

/* Before 2.45, git reads an unquoted tab or carriage return within a value as a space. */
static void add_comparable(struct text *list, const char *bytes, size_t length, bool exact)
{
    for (size_t i = 0; i < length; i++) {
        bool blank = !exact && (bytes[i] == '\t' || bytes[i] == '\r');
        text_add_n(list, blank ? " " : bytes[i] ? &bytes[i] : "|", 1);
    }
}

static void list_ours(const struct git_config *config, bool exact, struct text *list)
{
    text_add(list, config->bad_line ? "refused" : "");
    vec_each (entry, &config->entries) {
        AUTO_FREE char *name = git_entry_name(entry);
        AUTO_FREE char *item =
            str_format("%s%s%s", name, entry->value ? "\n" : "", entry->value ?: "");
        if (*entry->key != '\0' && config->bad_line == 0)
            add_comparable(list, item, strlen(item) + 1, exact);
    }
}

static void assert_git_reads(const struct text *file, const struct git_config *config, bool exact)
{
    char path[] = "/tmp/cordon-git-config.XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    assert_int_equal(write_all(fd, text_string(file), file->length), 0);
    AUTO_FREE char *command = str_format("git -C / config -z --list --file %s 2>/dev/null", path);
    FILE *git = popen(command, "r"); /* NOLINT(cert-env33-c): the command is the test's own. */
    AUTO_TEXT struct text output = {0};
    AUTO_TEXT struct text theirs = {0};
    AUTO_TEXT struct text ours = {0};
    assert_int_equal(read_all(fileno(git), 1 << 20, &output), 0);
    text_add(&theirs, pclose(git) == 0 ? "" : "refused");
    unlink(path);
    add_comparable(&theirs, output.data, theirs.length ? 0 : output.length, exact);
    list_ours(config, exact, &ours);
    if (!str_equal(ours.data, theirs.data))
        print_error("the file: <%s>\n", text_string(file));
    assert_string_equal(ours.data, theirs.data);
}

TEST(git_reads_what_we_read_and_what_we_write)
{
    if (system("git --version >/dev/null 2>&1") != 0) /* NOLINT(cert-env33-c): as above. */
        SKIP("git is not installed");
    unsigned files = (unsigned)strtoul(getenv("GIT_CONFIG_FILES") ?: "400", NULL, 10);
    unsigned refused = 0;
    for (unsigned number = 0; number < files; number++) {
        AUTO_TEXT struct text file = {0};
        AUTO_TEXT struct text written = {0};
        AUTO_GIT_CONFIG struct git_config config = {0};
        add_random_file(&file, &(unsigned){number * 2654435761U});
        git_config_parse(file.data, &config);
        assert_git_reads(&file, &config, false);
        refused += config.bad_line != 0;
        vec_each (entry, &config.entries) {
            if (*entry->key == '\0')
                git_config_add_header(&written, entry->section, entry->subsection);
            else
                git_config_add_setting(&written, entry->key, entry->value);
        }
        if (config.bad_line == 0)
            assert_git_reads(&written, &config, true);
    }
    assert_in_range(refused, files / 10, files * 2 / 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(git_reads_what_we_read_and_what_we_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
