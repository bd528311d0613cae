# Sourced in $BENCH_DIR. Makes the OCI layouts `one` and `ten`, and leaves the first's layer as
# 0.tar.gz. A layer is this machine's /usr, cut to 15,000 files and 400 MB. With COPIES=1 there is no `ten`.

# Files of every size up to 8 MB, in an order that is fixed but mixed. Each is taken if that brings
# the mean size towards the goal's.
mkdir -p tree/copy
find /usr -xdev -type f -links 1 -readable -size -8M ! -name '*.gz' -printf '%s %p\n' 2>/dev/null |
    sort -k 2 | shuf --random-source=<(yes) |
    awk 'files < 15000 && (bytes <= files * 26667 || $1 < 26667) {
        files++; bytes += $1; sub(/^[0-9]+ \//, ""); print }' | sort >list
tar -C / -cf - --verbatim-files-from -T list | tar -C tree/copy -xf -
echo "the image has $(wc -l <list) files and $(du -sb tree | awk '{ print int($1 / 1e6) }') MB"

# Ten layers with the same files, each in a directory of its own.
for ((copy = 0; copy < ${COPIES:-10}; copy++)); do
    tar -C tree --sort=name --transform "s/^copy/copy$copy/" -c copy | gzip >"$copy.tar.gz" &
    ((copy % 2 == 0)) || wait
done
wait
rm -r tree
"$SOURCE_TREE/tests/helpers/make-image" oci one 0.tar.gz
[[ -e 9.tar.gz ]] || return 0
"$SOURCE_TREE/tests/helpers/make-image" oci ten {0..9}.tar.gz
rm {1..9}.tar.gz
