/*
 * What each package manager would send to its registries. These read only the user's own settings:
 * a project's could name any host. `files` holds the texts of those, as the client finds them.
 */
#pragma once

#include "secret/finding.h"

void find_npm_logins(struct finding *finding, const struct strlist *files);
/* `netrc` is the text of the user's .netrc. */
void find_pip_logins(struct finding *finding, const struct strlist *files, const char *netrc);
void find_uv_logins(struct finding *finding, const struct strlist *files, const char *netrc);
void find_go_logins(struct finding *finding, const struct strlist *files, const char *netrc);
/* Its configuration, and then its credentials. */
void find_cargo_logins(struct finding *finding, const struct strlist *files);
/* It also answers with the mirrors and repositories, which the command needs to be told of. */
void find_maven_logins(struct finding *finding, const char *xml, size_t length);
/* It asks gh and git, if no variable has a token. */
void find_github_logins(struct finding *finding);

/* Whether the text has a login for the host. The caller frees both. */
bool netrc_find(const char *netrc, const char *host, char **user, char **password);
