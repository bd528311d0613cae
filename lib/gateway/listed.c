#include "gateway/listed.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "plan/host.h"

enum {
    LARGEST_FILE = 64 << 20
};

struct listing {
    ip_address address;
    char *name;
};

typedef VEC(struct listing) listings;

static void take_line(char *line, listings *all)
{
    static const char blanks[] = " \t\r";
    line[strcspn(line, "#")] = '\0';
    char *rest = NULL;
    const char *word = strtok_r(line, blanks, &rest);
    ip_address address;
    /* Lists of blocked names are long, and all lead to such addresses. */
    if (word == NULL || !ip_parse(word, &address) || ip_classify(address) == IP_FORBIDDEN)
        return;
    char name[HOST_NAME_SIZE];
    while ((word = strtok_r(NULL, blanks, &rest)) != NULL) {
        if (host_name_canonical(word, strlen(word), name))
            vec_push(all, (struct listing){address, str_copy(name)});
    }
}

void listed_names(ip_address address, struct strlist *names)
{
    static listings all;
    static bool is_read;
    AUTO_TEXT struct text file = {0};
    struct error absent;
    if (!is_read && file_read(AT_FDCWD, "/etc/hosts", LARGEST_FILE, &file, &absent) == 0) {
        for (char *rest = file.data; rest != NULL;)
            take_line(strsep(&rest, "\n"), &all);
    }
    is_read = true;
    vec_each (each, &all) {
        if (each->address == address)
            strlist_add(names, each->name);
    }
}
