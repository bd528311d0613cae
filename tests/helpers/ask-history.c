/*
 * ask-history tips GIT-DIR: prints the tips.
 * ask-history holds GIT-DIR TIPS-FILE [MODE NAME CONTENT-FILE]...: prints each answer on a line.
 * ask-history overlook GIT-DIR /dev/null [MODE NAME CONTENT-FILE]...: the same.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "git/history.h"

static int read_file(const char *path, struct text *text, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || read_all(fd, 1 << 28, text) < 0 ? fail_errno(error, "cannot read %s", path)
                                                     : 0;
}

static void ask(int client, char **argv, const struct strlist *tips, char **question)
{
    struct error error;
    AUTO_TEXT struct text content = {0};
    AUTO_FREE char *git_dir = realpath(argv[2], NULL);
    const struct history_file file = {"/", git_dir, git_dir, question[1]};
    const mode_t mode = (mode_t)strtoul(question[0], NULL, 8);
    int result = read_file(question[2], &content, &error);
    if (result == 0 && str_equal(argv[1], "holds"))
        result = history_holds(client, &file, tips, mode, &content, &error);
    else if (result == 0)
        result = history_overlook(client, &file, mode, &content, &error);
    puts(result < 0 ? error.text : result ? "yes" : "no");
}

int main(int argc, char **argv)
{
    struct error error;
    AUTO_STRLIST struct strlist tips = {0};
    if (argc == 3 && str_equal(argv[1], "tips")) {
        history_tips(argv[2], &tips);
        vec_each (tip, &tips)
            puts(*tip);
        return finish_output(0);
    }
    AUTO_TEXT struct text lines = {0};
    int ends[2];
    if (argc % 3 != 1 || argc < 4 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return EXIT_REFUSED;
    if (read_file(argv[3], &lines, &error) < 0 || history_start(ends[1], &error) < 0)
        return refuse(&error);
    close(ends[1]);
    strlist_add_split(&tips, lines.data, '\n');
    for (int i = 4; i < argc; i += 3)
        ask(ends[0], argv, &tips, argv + i);
    return finish_output(0);
}
