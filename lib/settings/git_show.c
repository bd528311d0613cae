/* The part of git's settings that a command may see. */
#include <stdlib.h>
#include <string.h>

#include "settings/git_rules.h"
#include "settings/redact.h"

/* Beside these, whatever a command may change, and every switch and number. */
static const struct {
    const char *sections;
    const char *keys;
} visible[] = {
    {"add,alias,alias.*,am,apply,attr,bitmappseudomerge.*,blame,branch,branch.*,checkout,clean,"
     "clone,commit,commitgraph,completion,diff,diff.*,difftool,difftool.*,extensions,fastimport,"
     "fetch,fetch.*,filter.*,fsck,fsmonitor,gc,gc.*,gpg,gpg.*,help,hook,hook.*,i18n,init,"
     "interactive,log,mailinfo,mailmap,maintenance.*,merge,merge.*,mergetool,mergetool.*,notes,"
     "notes.*,pack,pager,pretty,protocol,protocol.*,pull,rebase,reftable,remotes,repack,replay,"
     "safe,"
     "sequence,showbranch,ssh,submodule,submodule.*,tag,tar,trailer,trailer.*,transfer,uploadpack",
     "*"},
    {"core", "alternaterefscommand,alternaterefsprefixes,attributesfile,checkroundtripencoding,"
             "commentstring,createobject,deltabasecachelimit,editor,excludesfile,fsync,fsyncmethod,"
             "hidedotfiles,hookspath,notesref,packedgitlimit,packedgitwindowsize,pager,sshcommand"},
    {"include,includeif.*", "path"},
    {"url.*", "insteadof,pushinsteadof"},
    {"remote.*", "url,pushurl,push,fetch,uploadpack,receivepack,vcs,lfsurl,lfspushurl,"
                 "negotiationinclude,negotiationrestrict"},
    {"push", "gpgsign"},
    {"format", "attach,cc,coverfromdescription,from,notes,outputdirectory,signature,signaturefile,"
               "suffix,to,useautobase"},
    {"receive", "hiderefs"},
    {"http,http.*", "followredirects,sslbackend,sslcainfo,sslcapath,sslcipherlist,sslversion,"
                    "version"},
    {"lfs", "url,pushurl,storage,standalonetransferagent,gitprotocol,pruneremotetocheck"},
    {"lfs.*", "clean,smudge,path,direction,standalonetransferagent,sshtransfer"},
    /* Tools that keep their settings with git's. */
    {"absorb,delta,delta.*,gitflow,gitflow.*,git-town,husky,pre-commit,stgit", "*"},
    {"annex", "uuid"},
    {"svn-remote.*", "url,fetch,branches,tags"},
};

static bool is_switch_or_number(const char *value)
{
    if (git_config_boolean(value) >= 0)
        return true;
    value += *value == '-';
    size_t digits = strspn(value, "0123456789");
    const char *unit = value + digits;
    return digits > 0 && digits <= 10 && strlen(unit) <= 1 &&
           strspn(unit, "kmgKMG") == strlen(unit);
}

/* A password can be a number, and a tool can keep one in any section. */
static bool is_named_as_a_secret(const struct git_entry *entry)
{
    static const char *const words[] = {"pass", "pwd", "pin", "token", "secret", "apikey", "otp"};
    if (str_list_has("credential,github,gitlab,imap,sendemail", ',', entry->section))
        return true;
    /* In these sections the user chooses the keys. */
    if (str_list_has("alias,pager,pretty,remotes", ',', entry->section) ||
        git_config_boolean(entry->value) >= 0)
        return false;
    size_t length = strlen(entry->key);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *found = strstr(entry->key, words[i]);
        if (found != NULL &&
            (found == entry->key || found + strlen(words[i]) == entry->key + length ||
             str_after(found, "passw") || str_after(found, "passph")))
            return true;
    }
    return false;
}

static bool is_visible(const struct git_entry *entry)
{
    if ((*entry->section == '\0' && entry->subsection == NULL) || is_named_as_a_secret(entry))
        return false;
    for (size_t i = 0; i < COUNT_OF(visible); i++) {
        if (git_setting_is_among(entry, visible[i].sections, visible[i].keys))
            return true;
    }
    /* An empty value can be a reset, as of http.proxy, whose counterpart does not show. */
    bool is_empty = entry->value != NULL && *entry->value == '\0';
    return git_setting_is_plain(entry) || (!is_empty && is_switch_or_number(entry->value));
}

static char *redacted(const char *string)
{
    struct text text = {0};
    if (string == NULL)
        return NULL;
    redact_urls(&text, string);
    return text_take(&text);
}

bool git_setting_show(const struct git_entry *entry, struct git_entry *shown)
{
    if (*entry->key == '\0' || !is_visible(entry))
        return false;
    *shown = *entry;
    shown->subsection = redacted(entry->subsection);
    shown->value = redacted(entry->value);
    return true;
}

void git_shown_free(struct git_entry *shown)
{
    free(shown->subsection);
    free(shown->value);
}

/* git refuses to require a filter that has an empty command. */
static bool is_turned_off(const struct git_config *config, const char *name)
{
    vec_each (entry, &config->entries) {
        if (git_setting_is_among(entry, "filter.*", "clean,smudge,process") &&
            str_equal(entry->subsection, name) && entry->value != NULL && *entry->value == '\0')
            return true;
    }
    return false;
}

bool git_setting_makes_a_filter_optional(const struct git_config *config,
                                         const struct git_entry *entry)
{
    return git_entry_is(entry, "filter.*.required") && git_config_boolean(entry->value) == 0 &&
           !is_turned_off(config, entry->subsection);
}

void git_settings_show(const char *config, struct text *shown)
{
    AUTO_GIT_CONFIG struct git_config parsed = {0};
    git_config_parse(config, &parsed);
    bool has_header = false;
    text_add(shown, "");
    vec_each (entry, &parsed.entries) {
        AUTO_GIT_SHOWN struct git_entry clean = {0};
        has_header &= *entry->key != '\0';
        if (git_setting_makes_a_filter_optional(&parsed, entry) || !git_setting_show(entry, &clean))
            continue;
        if (!has_header)
            git_config_add_header(shown, clean.section, clean.subsection);
        has_header = true;
        git_config_add_setting(shown, clean.key, clean.value);
    }
    /* git outside refuses this file, so git inside must not work with the first half of it. */
    if (parsed.bad_line != 0)
        text_addf(shown, "! line %u of the original is not valid\n", parsed.bad_line);
}
