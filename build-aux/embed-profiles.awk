# Turns the built-in profiles into the tables that lib/policy/profiles.h declares, so that no
# program parses them at each start. The files in keys/ come first on the command line.
# Profiles keep to the plainest syntax: "[section]", "key = value", and comments on their own lines.
# The first line is a comment, which `cordon --profiles` shows.
BEGIN { print "#include \"policy/profiles.h\"" }
FILENAME ~ /\.def$/ {
    if (split($0, part, /[(", ]+/) >= 4 && part[1] == "KEY")
        key[part[3], part[4]] = "KEY_" part[2]
    next
}
FNR == 1 {
    name = FILENAME
    gsub(/^.*\/|\.ini$/, "", name)
    if (count > 0)
        print "{0}};"
    table = table sprintf("{\"%s\", rules%d, \"%s\"},\n", name, ++count, substr($0, 3))
    printf "static const struct profile_rule rules%d[] = {\n", count
}
/^(#|$)/ { next }
/^\[[a-z]+\]$/ {
    section = substr($0, 2, length($0) - 2)
    next
}
{
    if ($2 != "=" || !((section, $1) in key) || /["\\#;]/) {
        print FILENAME ":" FNR ": not a plain rule" >"/dev/stderr"
        exit 1
    }
    printf "{%s, %d, \"%s\"},\n", key[section, $1], FNR, substr($0, length($1) + 4)
}
END { print "{0}};\nconst struct profile built_in_profiles[] = {\n" table "{0}};" }
