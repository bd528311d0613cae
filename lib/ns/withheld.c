#include "ns/withheld.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "ns/host_file.h"

enum {
    MOST_NAMED = 2,
    LARGEST_SAVED = 1 << 30,
};

void withheld_add(withheld_list *list, const struct proposal *proposal, int directory,
                  const char *name)
{
    struct stat status;
    AUTO_CLOSE int fd =
        open_resolving(directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
    /* The version has all of a file that is not too large to judge. */
    const bool is_large = proposal->made->mode == S_IFIFO && fd >= 0 && fstat(fd, &status) == 0 &&
                          S_ISREG(status.st_mode);
    vec_push(list,
             (struct withheld_file){str_copy(proposal->path), version_copy(proposal->seen),
                                    version_copy(proposal->made), version_copy(proposal->host),
                                    is_large ? fd_take(&fd) : -1});
}

/* Named by what it holds, so that the same install again takes no more room. */
static char *choose_directory(const withheld_list *list)
{
    struct error unusable;
    AUTO_FREE char *cache = dirs_cache("withheld", &unusable);
    AUTO_FREE char *real = cache ? realpath(cache, NULL) : NULL;
    uint64_t hash = 0;
    vec_each (file, list) {
        hash = hash * 31 + hash_bytes(file->path, strlen(file->path));
        hash = hash * 31 + hash_bytes(file->made.content.data, file->made.content.length);
    }
    return real ? str_format("%s/%016" PRIx64, real, hash) : NULL;
}

static bool save(const struct withheld_file *file, const char *path)
{
    if (file->fd < 0)
        return (S_ISREG(file->made.mode) || S_ISLNK(file->made.mode)) &&
               version_replace(AT_FDCWD, path, &file->made) == 0;
    AUTO_CLOSE int fd = version_replace(AT_FDCWD, path, &(struct version){S_IFREG | 0600}) < 0
                            ? -1
                            : open_resolving(AT_FDCWD, path, O_WRONLY, RESOLVE_NO_SYMLINKS);
    return fd >= 0 && sendfile(fd, file->fd, NULL, LARGEST_SAVED) >= 0;
}

static void sum_up(const char *top, size_t count, const char *kept, bool overlooked,
                   struct text *lines)
{
    text_addf(lines, "the command wrote %zu files in the protected path ", count);
    text_add_printable(lines, top);
    text_add(lines, "; that was not kept without --unprotect");
    if (kept != NULL) {
        text_add(lines, ", and they are set aside in ");
        text_add_printable(lines, kept);
    }
    if (overlooked) {
        text_add(lines, "; git overlooks the difference until you run there: git ls-files -z ");
        text_add_shell(lines, top);
        text_add(lines, " | git update-index -z --no-assume-unchanged --stdin && git checkout -- ");
        text_add_shell(lines, top);
    }
    text_add(lines, "\n");
}

void withheld_conclude(withheld_list *list, struct judge *judge, const char *top,
                       struct text *lines)
{
    AUTO_FREE char *directory = list->count ? choose_directory(list) : NULL;
    AUTO_FREE char *parent = path_parent(top);
    AUTO_TEXT struct text each = {0};
    bool overlooked = false, saved_any = false;
    vec_each (file, list) {
        const struct proposal proposal = {file->path, &file->seen, &file->made, &file->host};
        AUTO_ADMISSION struct admission admission = {0};
        judge_admit(judge, &proposal, &admission);
        if (admission.verdict == ADMIT_WHOLE)
            admission.verdict = ADMIT_NONE;
        AUTO_FREE char *kept = directory && admission.verdict == ADMIT_NONE
                                   ? path_join(directory, path_below(file->path, parent))
                                   : NULL;
        const bool saved = kept != NULL && save(file, kept);
        saved_any |= saved;
        overlooked |= judge_conclude(judge, &proposal, &admission, saved ? kept : NULL, &each);
        free(file->path);
        version_free(&file->seen);
        version_free(&file->made);
        version_free(&file->host);
        cleanup_close(&file->fd);
    }
    if (list->count > MOST_NAMED)
        sum_up(top, list->count, saved_any ? directory : NULL, overlooked, lines);
    else
        text_add(lines, text_string(&each));
    free(list->items);
    *list = (withheld_list){0};
}
