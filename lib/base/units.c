#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

struct unit {
    /* Its spellings, in lower case. A leading comma admits a bare number. */
    const char *names;
    uint64_t scale;
};

static const struct unit size_units[] = {
    {",b", 1},
    {"k,kb,ki,kib", 1ULL << 10},
    {"m,mb,mi,mib", 1ULL << 20},
    {"g,gb,gi,gib", 1ULL << 30},
    {"t,tb,ti,tib", 1ULL << 40},
    {NULL, 0},
};

static const struct unit time_units[] = {
    {"ms,msec", 1},
    {",s,sec,secs,second,seconds", 1000},
    {"m,min,mins,minute,minutes", 60000},
    {"h,hr,hour,hours", 3600000},
    {"d,day,days", 86400000},
    {NULL, 0},
};

static const struct unit thousandth_units[] = {{"", 1000}, {NULL, 0}};

enum {
    FRACTION_LIMIT = 1000000
};

/* Reads at least one digit; false also on overflow. */
static bool read_digits(const char **string, uint64_t *value)
{
    const char *start = *string;
    for (*value = 0; isdigit((unsigned char)**string); (*string)++) {
        if (__builtin_mul_overflow(*value, 10U, value) ||
            __builtin_add_overflow(*value, (uint64_t)(**string - '0'), value))
            return false;
    }
    return *string > start;
}

static bool has_spelling(const char *names, const char *word)
{
    AUTO_FREE char *lower = str_copy(word);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return strchr(lower, ',') == NULL && str_list_has(names, ',', lower);
}

static bool read_quantity(const char *string, const struct unit *unit, uint64_t *value)
{
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint64_t divisor = 1;
    if (*string != '.' && !read_digits(&string, &whole))
        return false;
    if (*string == '.') {
        if (!isdigit((unsigned char)*++string))
            return false;
        for (; isdigit((unsigned char)*string) && divisor < FRACTION_LIMIT; divisor *= 10)
            fraction = fraction * 10 + (uint64_t)(*string++ - '0');
    }
    string += strspn(string, " \t");
    while (unit->names != NULL && !has_spelling(unit->names, string))
        unit++;
    /* A fraction of one byte is a mistake, such as a forgotten unit. */
    if (unit->names == NULL || (unit->scale == 1 && divisor > 1))
        return false;
    uint64_t part = (fraction * unit->scale + divisor - 1) / divisor;
    return !__builtin_mul_overflow(whole, unit->scale, value) &&
           !__builtin_add_overflow(*value, part, value) && *value <= INT64_MAX;
}

int parse_number(const char *string, uint64_t least, uint64_t most, uint64_t *number,
                 struct error *error)
{
    const char *rest = string;
    if (!read_digits(&rest, number) || *rest != '\0' || *number < least || *number > most)
        return fail(error, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, string, least,
                    most);
    return 0;
}

int parse_size(const char *string, uint64_t *bytes, struct error *error)
{
    if (!read_quantity(string, size_units, bytes))
        return fail(error, "'%s' is not a size; write it like 512M or 1.5G", string);
    return 0;
}

int parse_duration(const char *string, uint64_t *milliseconds, struct error *error)
{
    if (!read_quantity(string, time_units, milliseconds))
        return fail(error, "'%s' is not a length of time; write it like 15s, 1.5m or 250ms",
                    string);
    return 0;
}

int parse_thousandths(const char *string, uint64_t *thousandths, struct error *error)
{
    if (!read_quantity(string, thousandth_units, thousandths))
        return fail(error, "'%s' is not a number; write it like 2 or 0.5", string);
    return 0;
}

int parse_switch(const char *string, bool *on, struct error *error)
{
    *on = has_spelling("yes,true,on,1", string);
    if (!*on && !has_spelling("no,false,off,0", string))
        return fail(error, "'%s' is neither yes nor no", string);
    return 0;
}

uint64_t now_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
