#include "ask/question.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/program.h"
#include "base/units.h"
#include "net/settings.h"

/*
 * The command may have left the terminal in any state. This ends a sequence that is under way, and
 * undoes what could hide or garble the question: another character set, a region that scrolls, held
 * drawing, no wrapping, coded keys. The colours are absolute, since the palette may be the
 * command's.
 */
#define TAKE_TERMINAL                                    \
    "\x18\x1b\\\x0f\x1b(B\x1b[0m\x1b[?2026l\x1b[?7h\x1b" \
    "7\x1b[r\x1b"                                        \
    "8\x1b[>0u\r\n\x1b[J"                                \
    "\x1b[38;2;255;255;255m\x1b[48;2;0;0;160m"
#define GIVE_TERMINAL "\x1b[<u"
#define CHOICES "Allow it (o)nce, for this (r)un, (a)lways, or (n)o? Then Enter:"

enum {
    /* What comes this soon was typed for the command, or is the terminal's reply to it. */
    SETTLE_US = 300000,
    LONGEST_DRAIN_MS = 5000,
    LARGEST_PROFILE = 1 << 20,
};

static void show(int terminal, const char *text)
{
    write_all(terminal, text, strlen(text));
}

/*
 * The next program of a pipeline may have yet to show the command's last output, which could then
 * cover a question. False if it has not read that in time.
 */
static bool await_readers(void)
{
    const uint64_t until = now_ms() + LONGEST_DRAIN_MS;
    bool is_piped = false;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        if (fstat(fd, &status) < 0 || !S_ISFIFO(status.st_mode))
            continue;
        is_piped = true;
        for (int unread; ioctl(fd, FIONREAD, &unread) < 0 || unread > 0; usleep(10000)) {
            if (now_ms() >= until)
                return false;
        }
    }
    if (is_piped)
        usleep(SETTLE_US);
    return true;
}

bool question_begin(struct question *question, int terminal, const char *line)
{
    enum key key;
    struct error error;
    struct host_rule host;
    AUTO_FREE char *value = net_change_parse(line, &key, &error);
    if (value == NULL || (key != KEY_ALLOW && key != KEY_ALLOW_PRIVATE) ||
        host_rule_parse(value, &host, &error) < 0 || host.kind == HOST_WILDCARD ||
        host_rule_is_narrow(&host) || !await_readers() ||
        tcgetattr(terminal, &question->before) < 0)
        return false;
    struct termios lines = question->before;
    lines.c_iflag |= ICRNL;
    lines.c_oflag |= OPOST | ONLCR;
    lines.c_lflag |= ICANON | ECHO | ISIG;
    tcsetattr(terminal, TCSANOW, &lines);
    AUTO_FREE char *text =
        str_format(TAKE_TERMINAL "cordon: the command wants to connect to %s%s.\x1b[0m\n", value,
                   key == KEY_ALLOW_PRIVATE ? ", at a private address" : "");
    show(terminal, text);
    usleep(SETTLE_US);
    tcflush(terminal, TCIFLUSH);
    show(terminal, CHOICES " ");
    question->line = str_copy(line);
    question->until = now_ms() + QUESTION_MS;
    return true;
}

static int save(const char *line, struct error *error)
{
    AUTO_FREE char *directory = dirs_config();
    if (directory == NULL)
        return fail(error, "there is no home; set HOME or XDG_CONFIG_HOME");
    AUTO_FREE char *named = str_format("%s/" ANSWERS_PROFILE ".ini", directory);
    AUTO_TEXT struct text old = {0};
    if (directory_make(AT_FDCWD, directory, 0700, error) < 0 ||
        (file_read(AT_FDCWD, named, LARGEST_PROFILE, &old, error) < 0 && error->code != ENOENT))
        return -1;
    /* It is added to in one write, since other runs may be asking too. */
    const char *section = strrchr(text_string(&old), '[');
    AUTO_FREE char *addition =
        str_format("%s%s%s\n",
                   old.length == 0 ? "# The hosts that --ask was told to allow always.\n"
                   : old.data[old.length - 1] == '\n' ? ""
                                                      : "\n",
                   section && str_after(section, "[network]") ? "" : "[network]\n", line);
    AUTO_CLOSE int fd = open(named, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 || write_all(fd, addition, strlen(addition)) < 0
               ? fail_errno(error, "cannot write %s", named)
               : 0;
}

bool question_hear(struct question *question, int terminal, enum answer *answer)
{
    char typed[256];
    const ssize_t length = read(terminal, typed, sizeof(typed) - 1);
    if (length < 0 && errno == EAGAIN)
        return false;
    typed[length > 0 ? length : 0] = '\0';
    const char *word = str_trim(typed);
    struct error error;
    const bool is_always = str_list_has("a,always", ',', word);
    if (is_always && save(question->line, &error) < 0)
        report("warning: it is allowed for this run only: %s", error.text);
    *answer = is_always || str_list_has("r,run", ',', word) ? ANSWER_FOR_RUN
              : str_list_has("o,once", ',', word)           ? ANSWER_ONCE
              : str_list_has("n,no", ',', word)             ? ANSWER_NO
                                                            : ANSWER_NONE;
    if (*answer != ANSWER_NONE || length <= 0)
        return true;
    show(terminal, CHOICES " ");
    return false;
}

void question_end(struct question *question, int terminal, enum answer answer)
{
    show(terminal, answer == ANSWER_NONE ? "no answer, so no\n" GIVE_TERMINAL : GIVE_TERMINAL);
    tcsetattr(terminal, TCSAFLUSH, &question->before);
    free(question->line);
    *question = (struct question){0};
}
