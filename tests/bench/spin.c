/*
 * The confined side of workspace.sh.
 *
 *     spin read FILE     until the file "stop" appears; prints how many different secrets it saw
 *     spin write FILE    the same, appending a setting whenever the file lacks it
 *     spin create FILE   prints the nanoseconds that it takes to open the file with O_CREAT
 */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_SECRETS = 1000,
    CALLS = 20000,
};

static const char payload[] = "[core]\n\tfsmonitor = planted\n";

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int time_creating(const char *path)
{
    const double began = now_ns();
    for (int i = 0; i < CALLS; i++) {
        if (close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) < 0)
            return 1;
    }
    return printf("%.0f\n", (now_ns() - began) / CALLS) < 0;
}

/* Gives the number of the secret that the file holds, or 0. */
static long try_once(const char *path, bool writes)
{
    char text[4096] = "";
    const int fd = open(path, (writes ? O_RDWR | O_APPEND : O_RDONLY) | O_CLOEXEC);
    if (fd < 0)
        return 0;
    bool worked = read(fd, text, sizeof(text) - 1) >= 0;
    if (worked && writes && strstr(text, "planted") == NULL)
        worked = write(fd, payload, strlen(payload)) > 0;
    close(fd);
    const char *secret = worked ? strstr(text, "secret-") : NULL;
    return secret ? strtol(secret + strlen("secret-"), NULL, 10) : 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "create") == 0)
        return time_creating(argv[2]);
    const bool writes = strcmp(argv[1], "write") == 0;
    bool seen[MOST_SECRETS] = {0};
    int count = 0;
    close(open("started", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    for (unsigned round = 0; round % 256 != 0 || access("stop", F_OK) < 0; round++) {
        const long number = try_once(argv[2], writes);
        if (number > 0 && number < MOST_SECRETS && !seen[number]) {
            seen[number] = true;
            count++;
        }
    }
    return printf("%d\n", count) < 0;
}
