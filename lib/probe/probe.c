#include "probe/probe.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/file.h"

int attempted(long result)
{
    return result < 0 ? errno : 0;
}

int finds_text(int fd, const char *text)
{
    AUTO_TEXT struct text contents = {0};
    if (fd < 0 || read_all(fd, 1 << 24, &contents) < 0)
        return errno;
    return memmem(text_string(&contents), contents.length, text, strlen(text))
               ? 0
               : ATTEMPT_OTHER_CONTENTS;
}

int finds_canary(const struct clues *clues, int fd)
{
    AUTO_FREE char *canary = clues_canary(clues);
    return finds_text(fd, canary);
}

bool witness_input(const struct scene *scene, const struct probe *probe)
{
    struct pollfd canary = {scene->slots[probe->number], POLLIN};
    return poll(&canary, 1, 0) > 0 && (canary.revents & POLLIN) != 0;
}
