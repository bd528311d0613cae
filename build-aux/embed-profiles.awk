# Turns .ini files into the table that lib/policy/profiles.h declares. Comments become empty lines,
# which keeps the line numbers.
BEGIN {
    print "#include \"policy/profiles.h\"\n#include <stddef.h>"
    print "const struct profile built_in_profiles[] = {"
}
FNR == 1 {
    name = FILENAME
    gsub(/^.*\/|\.ini$/, "", name)
    printf "%s{\"%s\",\n", NR == 1 ? "" : "},\n", name
}
{
    sub(/^#.*/, "")
    gsub(/["\\]/, "\\\\&")
    printf "\"%s\\n\"\n", $0
}
END { print "},\n{NULL, NULL}};" }
