#include "probe/probe.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/file.h"

int attempted(long result)
{
    return result < 0 ? errno : 0;
}

int finds_canary(const struct clues *clues, int fd)
{
    AUTO_TEXT struct text contents = {0};
    AUTO_FREE char *canary = clues_canary(clues);
    if (fd < 0 || read_all(fd, 1 << 24, &contents) < 0)
        return errno;
    return memmem(text_string(&contents), contents.length, canary, strlen(canary))
               ? 0
               : ATTEMPT_OTHER_CONTENTS;
}

bool witness_input(const struct scene *scene, const struct probe *probe)
{
    struct pollfd canary = {scene->slots[probe->number], POLLIN};
    return poll(&canary, 1, 0) > 0 && (canary.revents & POLLIN) != 0;
}
