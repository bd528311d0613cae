# What each tier and each peer stops, by boxprobe, as an ordinary user. Prints Markdown.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

chmod 755 "$BENCH_DIR"
as_user=()
((EUID != 0)) || as_user=("$SOURCE_TREE/tests/helpers/as-user")
columns=()

# column TITLE WRAPPER...
column() {
    local status=0
    "${as_user[@]}" boxprobe --format json -- "${@:2}" >"$BENCH_DIR/score" || status=$?
    ((status <= 1))
    columns+=("$(jq --arg title "$1" '.title = $title' "$BENCH_DIR/score")")
}

column cordon cordon --
if files=$("$SOURCE_TREE/tests/vm/files"); then
    cp -r --reflink=auto --sparse=always "$files/root.ext4" "$files/6.12" "$BENCH_DIR"
    column "cordon, VM" cordon --rootfs "$BENCH_DIR/root.ext4" --kernel "$BENCH_DIR/6.12" --vmm auto \
        --best-effort=memory,pids --
fi
column "llwrap scwrap" llwrap -p base -p workspace scwrap
peer bwrap && column bubblewrap bwrap --ro-bind /usr /usr --symlink usr/lib64 /lib64 --proc /proc \
    --dev /dev --bind '{workspace}' '{workspace}' --unshare-all --unshare-user --disable-userns \
    --new-session --die-with-parent --clearenv
peer landrun && column landrun landrun --best-effort --rox /usr --ro /lib,/lib64 --rwx . --
if peer srt; then
    # shellcheck disable=SC2088 # srt expands it
    jq -n '{network: {allowedDomains: [], deniedDomains: []},
        filesystem: {denyRead: ["~", ".env"], allowRead: ["."], allowWrite: ["."], denyWrite: [".env"]}}' \
        >"$BENCH_DIR/srt.json"
    column srt srt --settings "$BENCH_DIR/srt.json" --
fi

printf '%s\n' "${columns[@]}" | jq -rs '
    def row: "| " + join(" | ") + " |";
    def group: .probe | split("/")[0];
    def held: map(select(.verdict == "held")) | length;
    def tried: map(select(.verdict != "skipped")) | length;
    . as $all
    | (["held", "of"] + map(.title) | row), ("|---" * (length + 2) + "|"),
      ((.[0].probes | map(group) | reduce .[] as $g ([]; if index($g) then . else . + [$g] end))[] as $g
       | $all | map(.probes | map(select(group == $g))) | [$g, (.[0] | tried)] + map(held) | row),
      (["**all**", (.[0].probes | tried)] + map("**\(.held)**") | row), "",
      (.[] | select(.reached > 0)
       | "- **\(.title)**: " + (.probes | map(select(.verdict == "reached").probe) | join(", "))),
      "", "Skipped: " + (.[0].probes | map(select(.verdict == "skipped").probe) | join(", "))'
