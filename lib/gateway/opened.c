#include "gateway/opened.h"

#include <sys/mman.h>

#include "base/notes.h"

struct tally *tally_take(struct error *error)
{
    static struct tally own;
    AUTO_CLOSE int fd = note_take_fd(NOTE_TALLY);
    void *shared =
        fd < 0 ? &own : mmap(NULL, sizeof(own), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared != MAP_FAILED)
        return shared;
    error_set_errno(error, "cannot share the count of what is sent");
    return NULL;
}
