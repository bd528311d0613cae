#include "guest/user.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"

void user_free(struct user *user)
{
    free(user->home);
    free(user->groups.items);
}

static bool parse_id(const char *string, uint32_t *id)
{
    struct error ignored;
    uint64_t number;
    if (parse_number(string, 0, UINT32_MAX - 1, &number, &ignored) < 0)
        return false;
    *id = (uint32_t)number;
    return true;
}

/* Returns the login name if there is one. A static program cannot use getpwnam. */
static char *read_passwd(const char *name, bool by_number, struct user *user)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (file == NULL)
        return NULL;
    char *login = NULL;
    for (const struct passwd *entry; login == NULL && (entry = fgetpwent(file)) != NULL;) {
        if (by_number ? entry->pw_uid != user->uid : !str_equal(entry->pw_name, name))
            continue;
        login = str_copy(entry->pw_name);
        user->uid = entry->pw_uid;
        user->gid = entry->pw_gid;
        user->home = str_copy(entry->pw_dir);
    }
    fclose(file);
    return login;
}

/* Finds the group called `name`, or with NULL all those that `login` is a member of. */
static bool read_groups(const char *name, const char *login, struct user *user)
{
    FILE *file = fopen("/etc/group", "re");
    if (file == NULL)
        return false;
    bool found = false;
    for (const struct group *entry; !found && (entry = fgetgrent(file)) != NULL;) {
        found = name != NULL && str_equal(entry->gr_name, name);
        if (found)
            user->gid = entry->gr_gid;
        for (char **member = entry->gr_mem; name == NULL && *member != NULL; member++) {
            if (str_equal(*member, login))
                vec_push(&user->groups, entry->gr_gid);
        }
    }
    fclose(file);
    return found;
}

int user_find(const char *spec, struct user *user, struct error *error)
{
    AUTO_FREE char *name = spec ? str_copy(spec) : str_format("%u:%u", geteuid(), getegid());
    char *group = strchr(name, ':');
    if (group != NULL)
        *group++ = '\0';

    bool by_number = parse_id(name, &user->uid);
    AUTO_FREE char *login = read_passwd(name, by_number, user);
    if (login == NULL && !by_number && !str_equal(name, "root"))
        return fail(error, "the image has no user %s; give --user a number", name);
    if (login == NULL)
        user->home = str_copy("/");

    if (group == NULL && login != NULL)
        read_groups(NULL, login, user);
    if (group != NULL && !parse_id(group, &user->gid) && !read_groups(group, NULL, user))
        return fail(error, "the image has no group %s; give --user a number", group);
    return 0;
}

int user_become(const struct user *user, struct error *error)
{
    if (user->uid == geteuid() && user->gid == getegid() && user->groups.count == 0)
        return 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fchown(fd, user->uid, (gid_t)-1) < 0)
            return fail_errno(error, "cannot give the standard streams to user %u", user->uid);
    }
    if (setgroups(user->groups.count, user->groups.items) < 0 || setgid(user->gid) < 0 ||
        setuid(user->uid) < 0)
        return fail_errno(error, "cannot become user %u", user->uid);
    return 0;
}
