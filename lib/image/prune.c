#include "image/prune.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"

/* What --harden removes: these names in any directory called bin or sbin, and these paths. */
static const char *const risky_programs[] = {
    "sudo",        "sudo-rs",      "sudoedit",   "sudoreplay",      "visudo",
    "doas",        "sshd",         "dropbear",   "dropbearmulti",   "tinysshd",
    "mount.nfs*",  "umount.nfs*",  "mount.cifs", "mount.smb3",      "mount.smbfs",
    "sshfs",       "mount.sshfs",  "mount.ceph", "mount.glusterfs", "mount.fuse.sshfs",
    "mount.davfs", "umount.davfs",
};
static const char *const risky_paths[] = {
    "etc/sudoers",          "etc/sudoers.d",
    "etc/doas.conf",        "etc/doas.d",
    "usr/lib*/sudo",        "etc/ssh/sshd_config*",
    "etc/ssh/ssh_host_*",   "etc/dropbear",
    "usr/lib*/*ssh/sshd-*", "usr/lib*/*ssh/sftp-server",
};

static bool matches_any(const char *const *patterns, size_t count, const char *string)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], string, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

static bool is_risky(const char *path, const char *parent_name)
{
    return matches_any(risky_paths, COUNT_OF(risky_paths), path) ||
           ((str_equal(parent_name, "bin") || str_equal(parent_name, "sbin")) &&
            matches_any(risky_programs, COUNT_OF(risky_programs), path_base(path)));
}

bool is_excluded(const struct image_options *options, const char *path)
{
    vec_each (item, &options->excludes) {
        const char *pattern = *item;
        if (strchr(pattern, '/') == NULL
                ? fnmatch(pattern, path_base(path), 0) == 0
                : fnmatch(pattern + (*pattern == '/'), path, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

static void remove_privilege(struct node *node)
{
    node->mode &= ~(mode_t)(S_ISUID | S_ISGID);
    for (struct attribute **at = &node->attributes; *at != NULL;) {
        if (str_equal((*at)->name, "security.capability"))
            *at = (*at)->next;
        else
            at = &(*at)->next;
    }
}

static void prune(const struct image_options *options, const struct node *directory,
                  const char *own_name, struct text *path)
{
    struct name_list names = {0};
    directory_names(directory, &names);
    const size_t length = path->length;
    vec_each (item, &names) {
        struct name *name = *item;
        text_addf(path, "%s%s", length ? "/" : "", name->text);
        if (is_excluded(options, path->data) || (options->harden && is_risky(path->data, own_name)))
            name->node = NULL;
        else if (S_ISDIR(name->node->mode))
            prune(options, name->node, name->text, path);
        else if (options->harden)
            remove_privilege(name->node);
        text_truncate(path, length);
    }
    free(names.items);
}

void image_prune(struct image *image)
{
    AUTO_TEXT struct text path = {0};
    if (image->options->harden || image->options->excludes.count > 0)
        prune(image->options, image->root, "", &path);
}
