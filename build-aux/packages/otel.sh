#!/bin/sh
# For "check", fetches OpenTelemetry's protobuf definitions, which judge otelwrap's spans, from its
# makers' wheel into ~/.local/share/cordon. Without them those tests fail.
set -eu

case " $* " in
*" check "*) ;;
*) exit 0 ;;
esac

# tests/otel/common.bash names the same directory.
target=${XDG_DATA_HOME:-$HOME/.local/share}/cordon/otlp-1.45.0
[ ! -d "$target" ] || exit 0

mkdir -p "${target%/*}"
room=$(mktemp -d "${target%/*}/.fetch.XXXXXX")
trap 'rm -rf "$room"' EXIT
cd "$room"
cat >requirements.txt <<'END'
opentelemetry-proto==1.45.0 --hash=sha256:9731566359d7b8e1ee1e149d8e4ad6865bab965e657ad3387ec2784d16927666
protobuf==6.33.6 --hash=sha256:77179e006c476e69bf8e8ce866640091ec42e1beb80b213c3900006ecfba6901
END
echo "bootstrap: fetching OpenTelemetry's protobuf definitions into $target" >&2
if python3 -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-deps \
    --only-binary :all: --platform any --require-hashes --requirement requirements.txt \
    --target result; then
    mv -T result "$target"
else
    echo "bootstrap: going on without them; the tests that need them will fail" >&2
fi
