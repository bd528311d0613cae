/* The changes to git's settings that can reach the host: none of them makes git run anything. */
#include "settings/git_rules.h"

#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static bool is_made_of(const char *value, const char *characters)
{
    return value[strspn(value, characters)] == '\0';
}

static bool has_control_but(const char *value, const char *allowed)
{
    for (; *value != '\0'; value++) {
        if (((unsigned char)*value < ' ' || *value == 0x7f) && strchr(allowed, *value) == NULL)
            return true;
    }
    return false;
}

static bool is_prose(const char *value)
{
    return !has_control_but(value, "\t\r\n");
}

static bool is_line(const char *value)
{
    return !has_control_but(value, "");
}

/* git hands some values to its other programs, which must not take them for options. */
static bool is_argument(const char *value)
{
    return *value != '-' && is_line(value);
}

/* Booleans, numbers, and choices among git's own words. */
static bool is_words(const char *value)
{
    return is_made_of(value, ALPHANUMERIC " ,.:=_-");
}

static bool is_true(const char *value)
{
    return git_config_boolean(value) == 1;
}

static bool is_false(const char *value)
{
    return git_config_boolean(value) == 0;
}

static bool is_one(const char *value)
{
    return str_equal(value, "1");
}

static bool stays_below(const char *value)
{
    return is_argument(value) && strchr("/~%", *value) == NULL && strstr(value, "..") == NULL;
}

/* git must not take it for an option, a URL or a far path. */
static bool is_remote_name(const char *name)
{
    return stays_below(name) && *name != '.' && strpbrk(name, " :\\") == NULL;
}

static bool is_remote(const char *value)
{
    return str_equal(value, ".") || is_remote_name(value);
}

static bool is_update_method(const char *value)
{
    return str_list_has("checkout,rebase,merge,none", ',', value);
}

static bool is_signature_format(const char *value)
{
    return str_list_has("openpgp,x509,ssh", ',', value);
}

static bool is_lfs_clean(const char *value)
{
    return str_equal(value, "git-lfs clean -- %f");
}

static bool is_lfs_smudge(const char *value)
{
    return str_list_has("git-lfs smudge -- %f,git-lfs smudge --skip -- %f", ',', value);
}

static bool is_lfs_process(const char *value)
{
    return str_list_has("git-lfs filter-process,git-lfs filter-process --skip", ',', value);
}

/* ssh puts the user and the host into a ProxyCommand, which a shell reads. */
static bool is_ssh_host(const char *host, size_t length)
{
    AUTO_FREE char *copy = str_copy_n(host, length);
    return length > 0 && is_made_of(copy, ALPHANUMERIC "._-+@:[]") && *copy != '-' &&
           strstr(copy, "@-") == NULL && strstr(copy, "[-") == NULL;
}

/* Any other scheme, and anything before "::", names a program git-remote-NAME. */
static bool is_address(const char *value, const struct git_merge *merge)
{
    size_t head = strcspn(value, ":/");
    if (*value == '\0' || !is_argument(value) || str_after(value + head, "::"))
        return false;
    const char *path = value;
    const char *rest = str_after(value + head, "://");
    if (rest != NULL) {
        AUTO_FREE char *scheme = str_copy_n(value, head);
        if (str_list_has("https,http,ftps,ftp", ',', scheme))
            return strcasestr(rest, "%0a") == NULL && strcasestr(rest, "%0d") == NULL;
        if (str_list_has("ssh,git+ssh,ssh+git,git", ',', scheme))
            return is_ssh_host(rest, strcspn(rest, "/"));
        if (!str_equal(scheme, "file") || *rest != '/' || strchr(rest, '%') != NULL)
            return false;
        path = rest;
    } else if (value[head] == ':') {
        size_t host = strchr(value, '[') ? strcspn(value, "]") : head;
        return is_ssh_host(value, host > head ? host : head) && value[head + 1] != '-';
    }
    return merge->allows_repository == NULL || merge->allows_repository(merge->context, path);
}

enum {
    /* Only in a repository that the command made. */
    IF_NEW = 1,
    IF_NEW_REMOTE = 2,
    /* The rule lets the key be set, and not unset. */
    SET_ONLY = 4,
    /* These two have no check of their own, because theirs ask the caller. */
    ADDRESS = 8,
    WORK_TREE = 16,
};

/* A change is allowed if any rule allows it. */
static const struct change_rule {
    const char *sections;
    const char *keys;
    bool (*check)(const char *value);
    unsigned flags;
} rules[] = {
    {"branch.*", "remote,pushremote", is_remote},
    {"branch.*",
     "merge,vscode-merge-base,gh-merge-base,github-pr-owner-number,"
     "github-pr-base-branch",
     is_argument},
    {"branch.*", "rebase,deletemerged", is_words},
    {"branch.*", "description", is_prose},
    {"remote.*", "url,pushurl", NULL, ADDRESS | IF_NEW_REMOTE},
    {"remote.*", "push,mirror", is_argument, IF_NEW_REMOTE},
    {"remote.*", "fetch,partialclonefilter,gh-resolved", is_argument},
    {"remote.*", "tagopt,prune,prunetags,promisor,skipdefaultupdate,skipfetchall,followremotehead",
     is_words},
    {"remote", "pushdefault", is_remote},
    {"checkout,clone", "defaultremote,defaultremotename", is_remote},
    {"submodule.*", "url", NULL, ADDRESS},
    {"submodule.*", "update", is_update_method},
    {"submodule.*", "branch", is_argument},
    {"submodule.*", "active,ignore,fetchrecursesubmodules,shallow", is_words},
    {"submodule", "active", is_line},
    {"submodule", "recurse,fetchjobs,propagatebranches,alternatelocation,alternateerrorstrategy",
     is_words},

    {"user,author,committer", "name,email,useconfigonly", is_line},
    {"user", "signingkey", is_argument},
    {"gpg", "format", is_signature_format},
    /* Turned off, these would leave the user's own work unsigned or unchecked in silence. */
    {"commit,tag,fetch,transfer,receive", "gpgsign,forcesignannotated,fsckobjects", is_true,
     SET_ONLY},
    {"commit,tag,fetch,transfer,receive", "gpgsign,forcesignannotated,fsckobjects", is_words,
     IF_NEW},

    {"core", "repositoryformatversion,bare,sharedrepository", is_words, IF_NEW},
    {"core", "repositoryformatversion", is_one, SET_ONLY},
    {"core", "worktree", NULL, WORK_TREE},
    {"core", "fsmonitor", is_false, SET_ONLY},
    {"extensions", "objectformat,compatobjectformat,preciousobjects", is_words, IF_NEW},
    {"extensions", "refstorage", is_remote_name, IF_NEW},
    {"extensions", "worktreeconfig,relativeworktrees", is_words},
    {"extensions", "partialclone", is_remote_name},

    {"filter.*", "clean", is_lfs_clean},
    {"filter.*", "smudge", is_lfs_smudge},
    {"filter.*", "process", is_lfs_process},
    {"filter.*", "required", is_true},
    {"lfs",
     "repositoryformatversion,locksverify,concurrenttransfers,fetchrecentalways,"
     "fetchrecentrefsdays,fetchrecentcommitsdays,setlockablereadonly",
     is_words},
    {"lfs", "fetchinclude,fetchexclude", is_line},
    {"lfs.*", "access,locksverify", is_words},

    {"core",
     "abbrev,autocrlf,bigfilethreshold,checkstat,commitgraph,compression,eol,filemode,"
     "fscache,ignorecase,logallrefupdates,longpaths,loosecompression,multipackindex,"
     "precomposeunicode,preloadindex,quotepath,safecrlf,sparsecheckout,sparsecheckoutcone,"
     "splitindex,symlinks,trustctime,untrackedcache,warnambiguousrefs,whitespace",
     is_words},
    {"core", "commentchar", is_line},
    {"advice,color,color.*,column,feature,grep,index,rerere,sparse,splitindex,stash,status,"
     "versionsort,worktree",
     "*", is_line},
    {"am", "keepcr,messageid,threeway", is_words},
    {"apply", "ignorewhitespace,whitespace", is_words},
    {"blame", "blankboundary,coloring,date,markignoredlines,markunblamablelines,showemail,showroot",
     is_words},
    {"blame", "ignorerevsfile", stays_below},
    {"branch,tag", "autosetupmerge,autosetuprebase,sort", is_words},
    {"checkout", "guess,thresholdforparallelism,workers", is_words},
    {"commit", "cleanup,status,verbose", is_words},
    {"diff",
     "algorithm,autorefreshindex,colormoved,colormovedws,context,dirstat,ignoresubmodules,"
     "indentheuristic,interhunkcontext,mnemonicprefix,noprefix,relative,renamelimit,"
     "renames,submodule,suppressblankempty,wserrorhighlight",
     is_words},
    {"fetch",
     "all,negotiationalgorithm,output,parallel,prune,prunetags,recursesubmodules,"
     "showforcedupdates,unpacklimit,writecommitgraph",
     is_words},
    {"format", "coverletter,numbered,pretty,signoff,subjectprefix,thread", is_line},
    {"gc",
     "aggressivedepth,aggressivewindow,auto,autodetach,autopacklimit,cruftpacks,packrefs,"
     "writecommitgraph",
     is_words},
    {"i18n", "commitencoding,logoutputencoding", is_words},
    {"init", "defaultbranch", is_argument},
    {"log", "abbrevcommit,date,decorate,diffmerges,excludedecoration,follow,mailmap,showroot",
     is_line},
    {"maintenance", "auto,autodetach,strategy", is_words},
    {"merge",
     "autostash,branchdesc,conflictstyle,defaulttoupstream,directoryrenames,ff,log,"
     "renamelimit,renames,renormalize,stat,verbosity",
     is_words},
    {"notes", "displayref,mergestrategy,rewritemode,rewriteref", is_argument},
    {"pack", "compression,deltacachesize,depth,packsizelimit,threads,window,windowmemory",
     is_words},
    {"pull", "autostash,ff,rebase", is_words},
    {"push", "autosetupremote,default,followtags,negotiate,recursesubmodules,useforceifincludes",
     is_words},
    /* Not instructionFormat: a newline in that adds a step to each rebase. */
    {"rebase",
     "abbreviatecommands,autosquash,autostash,backend,forkpoint,missingcommitscheck,"
     "rebasemerges,stat,updaterefs",
     is_words},
    {"receive", "denycurrentbranch,denydeletes,denynonfastforwards", is_words, IF_NEW},
    {"revert", "reference", is_words},
    {"uploadpack", "allowanysha1inwant,allowfilter", is_words, IF_NEW},
};

bool git_setting_is_among(const struct git_entry *entry, const char *sections, const char *keys)
{
    if (*entry->section == '\0' || strstr(sections, entry->section) == NULL ||
        !(str_equal(keys, "*") || str_list_has(keys, ',', entry->key)))
        return false;
    AUTO_FREE char *section = str_format("%s%s", entry->section, entry->subsection ? ".*" : "");
    return str_list_has(sections, ',', section);
}

bool git_subsection_is_plain(const struct git_entry *entry)
{
    if (entry->subsection == NULL)
        return true;
    if (str_equal(entry->section, "filter"))
        return str_equal(entry->subsection, "lfs");
    if (str_equal(entry->section, "remote"))
        return is_remote_name(entry->subsection);
    return str_equal(entry->section, "submodule") ? stays_below(entry->subsection)
                                                  : is_line(entry->subsection);
}

static bool applies(const struct change_rule *rule, const struct git_entry *entry,
                    const struct git_target *target)
{
    return git_setting_is_among(entry, rule->sections, rule->keys) &&
           git_subsection_is_plain(entry) && (!(rule->flags & IF_NEW) || target->merge->is_new) &&
           (!(rule->flags & IF_NEW_REMOTE) || target->is_new_remote);
}

static bool accepts(const struct change_rule *rule, const char *value,
                    const struct git_merge *merge)
{
    if (rule->check != NULL)
        return rule->check(value ? value : "true");
    if (value == NULL)
        return false;
    if (rule->flags & ADDRESS)
        return is_address(value, merge);
    return merge->allows_work_tree != NULL && merge->allows_work_tree(merge->context, value);
}

bool git_setting_is_plain(const struct git_entry *entry)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (git_setting_is_among(entry, rules[i].sections, rules[i].keys))
            return git_subsection_is_plain(entry);
    }
    return false;
}

bool git_setting_may_be_set(const struct git_entry *entry, const struct git_target *target)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (applies(&rules[i], entry, target) && accepts(&rules[i], entry->value, target->merge))
            return true;
    }
    return false;
}

bool git_setting_may_be_unset(const struct git_entry *entry, const struct git_target *target)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (applies(&rules[i], entry, target) && !(rules[i].flags & SET_ONLY))
            return true;
    }
    return false;
}
