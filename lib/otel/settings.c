#include "otel/settings.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/program.h"
#include "base/text.h"
#include "base/units.h"
#include "settings/redact.h"

#define EXPORTER "OTEL_EXPORTER_OTLP_"

enum {
    DEFAULT_COUNT = 128,
    DEFAULT_TIMEOUT_MS = 10000,
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The variable in force: the one for traces if that is set, or else the general one. */
static const char *either(const char *specific, const char *general)
{
    return variable(specific) ? specific : general;
}

#define FOR_TRACES(setting) either(EXPORTER "TRACES_" setting, EXPORTER setting)

static void ignore(const char *name, const char *why)
{
    report("warning: %s is ignored: %s", name, why);
}

static uint64_t number(const char *name, uint64_t otherwise)
{
    uint64_t value;
    struct error error;
    if (variable(name) == NULL)
        return otherwise;
    if (parse_number(variable(name), 0, INT32_MAX, &value, &error) == 0)
        return value;
    ignore(name, "it is not a whole number below 2^31");
    return otherwise;
}

/* Whether a list such as "a, b" has the word, in any case. */
static bool lists(const char *name, const char *word)
{
    AUTO_STRLIST struct strlist items = {0};
    strlist_add_split(&items, variable(name), ',');
    vec_each (item, &items) {
        if (strcasecmp(str_trim(*item), word) == 0)
            return true;
    }
    return false;
}

/* The one of `choices` that the variable has. The first is the default. */
static size_t choice(const char *name, const char *choices)
{
    AUTO_STRLIST struct strlist words = {0};
    strlist_add_split(&words, choices, ',');
    for (size_t i = 0; i < words.count; i++) {
        if (variable(name) == NULL || lists(name, words.items[i]))
            return i;
    }
    AUTO_FREE char *why = str_format("it is none of %s", choices);
    ignore(name, why);
    return 0;
}

void pairs_free(struct pairs *pairs)
{
    strlist_free(&pairs->keys);
    strlist_free(&pairs->values);
}

static bool add_decoded(struct strlist *list, const char *string)
{
    AUTO_TEXT struct text plain = {0};
    for (const char *c = string; *c != '\0'; c++) {
        char byte = *c;
        if (byte == '%') {
            if (!isxdigit((unsigned char)c[1]) || !isxdigit((unsigned char)c[2]))
                return false;
            byte = (char)strtoul((char[]){c[1], c[2], '\0'}, NULL, 16);
            c += 2;
        }
        if (byte == '\0')
            return false;
        text_add_n(&plain, &byte, 1);
    }
    strlist_adopt(list, text_take(&plain));
    return true;
}

static bool add_pair(struct pairs *pairs, char *pair)
{
    char *equals = strchr(pair, '=');
    if (equals == NULL || equals == pair)
        return *pair == '\0';
    *equals = '\0';
    return add_decoded(&pairs->keys, str_trim(pair)) &&
           add_decoded(&pairs->values, str_trim(equals + 1));
}

bool pairs_parse(const char *list, struct pairs *pairs)
{
    AUTO_STRLIST struct strlist items = {0};
    strlist_add_split(&items, list, ',');
    vec_each (item, &items) {
        if (!add_pair(pairs, str_trim(*item))) {
            pairs_free(pairs);
            return false;
        }
    }
    return true;
}

static void read_pairs(const char *name, struct pairs *pairs)
{
    if (!pairs_parse(variable(name), pairs))
        ignore(name, "it is not like key=value,key=value, with %25 for a percent sign");
}

static double read_ratio(void)
{
    const char *name = "OTEL_TRACES_SAMPLER_ARG";
    const char *given = variable(name);
    if (given == NULL)
        return 1;
    char *rest;
    const double ratio = strtod(given, &rest);
    if (*rest == '\0' && ratio >= 0 && ratio <= 1)
        return ratio;
    ignore(name, "it is not a number from 0 to 1");
    return 1;
}

static struct sampler read_sampler(void)
{
    enum {
        ON,
        OFF,
        RATIO,
        KINDS
    };
    const size_t chosen =
        choice("OTEL_TRACES_SAMPLER", "parentbased_always_on,parentbased_always_off,"
                                      "parentbased_traceidratio,always_on,always_off,traceidratio");
    const size_t kind = chosen % KINDS;
    return (struct sampler){.follows_parent = chosen < KINDS,
                            .ratio = kind == RATIO ? read_ratio() : kind == ON};
}

static struct span_limits read_limits(void)
{
    const uint64_t count = number("OTEL_ATTRIBUTE_COUNT_LIMIT", DEFAULT_COUNT);
    const uint64_t length = number("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", UINT64_MAX);
    return (struct span_limits){
        .events = number("OTEL_SPAN_EVENT_COUNT_LIMIT", DEFAULT_COUNT),
        .attributes = number("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", count),
        .event_attributes = number("OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT", count),
        .value_length = number("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", length),
    };
}

/* Whoever names only other exporters has not asked for anything to be posted. */
static bool wants_otlp(void)
{
    static const char name[] = "OTEL_TRACES_EXPORTER";
    if (variable(name) == NULL || lists(name, "otlp"))
        return true;
    if (!lists(name, "none"))
        report("warning: no span is sent, as %s lacks otlp; --file writes spans to a file", name);
    return false;
}

void span_settings_read(struct span_settings *settings, bool to_file)
{
    *settings = (struct span_settings){0};
    settings->disabled =
        choice("OTEL_SDK_DISABLED", "false,true") == 1 || (!to_file && !wants_otlp());
    if (settings->disabled)
        return;
    settings->propagates =
        variable("OTEL_PROPAGATORS") == NULL || lists("OTEL_PROPAGATORS", "tracecontext");
    settings->sampler = read_sampler();
    settings->limits = read_limits();
    read_pairs("OTEL_RESOURCE_ATTRIBUTES", &settings->resource);
    const char *service = variable("OTEL_SERVICE_NAME");
    if (service != NULL) {
        strlist_add(&settings->resource.keys, "service.name");
        strlist_add(&settings->resource.values, service);
    }
}

static char *read_url(void)
{
    const char *whole = variable(EXPORTER "TRACES_ENDPOINT");
    const char *base = variable(EXPORTER "ENDPOINT");
    if (whole != NULL)
        return str_copy(whole);
    if (base == NULL)
        base = "http://localhost:4318";
    const char *query = base + strcspn(base, "?#");
    int length = (int)(query - base);
    while (length > 0 && base[length - 1] == '/')
        length--;
    return str_format("%.*s/v1/traces%s", length, base, query);
}

/* A line end in either part would start another header. */
static bool is_header(const char *name, const char *value)
{
    for (const char *c = name; *c != '\0'; c++) {
        if (!isalnum((unsigned char)*c) && strchr("!#$%&'*+-.^_`|~", *c) == NULL)
            return false;
    }
    return strpbrk(value, "\r\n") == NULL;
}

static void read_headers(struct pairs *headers)
{
    const char *name = FOR_TRACES("HEADERS");
    read_pairs(name, headers);
    for (size_t i = 0; i < headers->keys.count; i++) {
        if (!is_header(headers->keys.items[i], headers->values.items[i])) {
            ignore(name, "it has a character that no HTTP header can");
            pairs_free(headers);
        }
    }
}

void collector_read(struct collector *collector)
{
    *collector = (struct collector){
        .url = read_url(),
        .timeout_ms = number(FOR_TRACES("TIMEOUT"), DEFAULT_TIMEOUT_MS),
        .gzip = choice(FOR_TRACES("COMPRESSION"), "none,gzip") == 1,
        .authority_file = variable(FOR_TRACES("CERTIFICATE")),
        .certificate_file = variable(FOR_TRACES("CLIENT_CERTIFICATE")),
        .key_file = variable(FOR_TRACES("CLIENT_KEY")),
    };
    /* Zero is no limit. */
    if (collector->timeout_ms == 0)
        collector->timeout_ms = INT32_MAX;
    /* A collector takes both encodings on one port. */
    choice(FOR_TRACES("PROTOCOL"), "http/json,http/protobuf");
    read_headers(&collector->headers);
}

void collector_free(struct collector *collector)
{
    cleanup_free(&collector->url);
    pairs_free(&collector->headers);
}

void collector_conceal(void)
{
    AUTO_STRLIST struct strlist cleaned = {0};
    char **kept = environ;
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        AUTO_FREE char *name = str_copy_n(*entry, strcspn(*entry, "="));
        if (fnmatch(EXPORTER "*ENDPOINT", name, 0) == 0 && strchr(*entry, '=') != NULL) {
            struct text clean = {0};
            redact_urls(&clean, *entry);
            strlist_adopt(&cleaned, text_take(&clean));
        } else if (fnmatch(EXPORTER "*HEADERS", name, 0) != 0 &&
                   fnmatch(EXPORTER "*CLIENT_KEY", name, 0) != 0) {
            *kept++ = *entry;
            continue;
        }
        /* /proc/PID/environ shows these bytes, whatever becomes of the list. */
        explicit_bzero(*entry, strlen(*entry));
    }
    if (kept != NULL)
        *kept = NULL;
    vec_each (entry, &cleaned) {
        const size_t length = strcspn(*entry, "=");
        (*entry)[length] = '\0';
        variable_set(*entry, *entry + length + 1);
    }
}
