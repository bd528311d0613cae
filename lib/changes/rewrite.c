#include "changes/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "changes/gitlock.h"
#include "guard/admit.h"

static bool has_text(int directory, const char *name, const struct text *text)
{
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_TEXT struct text content = {0};
    return fd >= 0 && read_all(fd, 2 * LARGEST_ADMITTED, &content) == 0 &&
           content.length == text->length &&
           memcmp(text_string(&content), text_string(text), text->length) == 0;
}

/* Newlines stand in for the old text's end until that is cut off. */
static int overwrite(int fd, const struct text *text, off_t old_size)
{
    AUTO_TEXT struct text padded = {0};
    text_add_n(&padded, text_string(text), text->length);
    while (padded.length < (size_t)old_size)
        text_add(&padded, "\n");
    return lseek(fd, 0, SEEK_SET) < 0 || write_all(fd, padded.data, padded.length) < 0
               ? -1
               : ftruncate(fd, (off_t)text->length);
}

/*
 * A rename would lift the covers that other sandboxes have on the file, so that is only for a file
 * that is read-only or has other names. The lock gets the text first, which shows that there is
 * room for it. Sets *renamed if the lock has become the file.
 */
static int put(int directory, const char *name, int lock, const char *lock_name,
               const struct text *text, bool *renamed)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        write_all(lock, text_string(text), text->length) < 0)
        return -1;
    AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (status.st_nlink == 1 && (fd >= 0 || errno != EACCES))
        return fd < 0 ? -1 : overwrite(fd, text, status.st_size);
    (void)!fchown(lock, status.st_uid, status.st_gid);
    *renamed = overwrite(lock, text, 0) == 0 && fchmod(lock, status.st_mode & ACCESSPERMS) == 0 &&
               renameat(directory, lock_name, directory, name) == 0;
    return *renamed ? 0 : -1;
}

int rewrite_settings(int directory, const char *name, const struct text *from,
                     const struct text *to)
{
    AUTO_FREE char *lock_name = str_format("%s.lock", name);
    /* After a kill under our lock the file may be half written, but only by us. */
    const bool was_ours = gitlock_is_ours(directory, lock_name);
    if (!was_ours && has_text(directory, name, to))
        return 0;
    AUTO_CLOSE int lock = gitlock_take(directory, lock_name);
    if (lock < 0)
        return -1;
    bool renamed = false;
    const int result = was_ours || has_text(directory, name, from)
                           ? put(directory, name, lock, lock_name, to, &renamed)
                           : 1;
    if (!renamed)
        gitlock_release(directory, lock_name);
    return result;
}
