heading "wasiwrap: WebAssembly tools that see only what they are handed"

# shellcheck source=../wasi/tools.sh
. "$TOUR/../wasi/tools.sh"
if ! command -v wasiwrap >/dev/null; then
    say "wasiwrap is not built."
    return
elif missing=$(wasi_tool_missing); then
    say "The examples need $missing, which is not installed."
    return
fi
"$TOUR/../wasi/build"
cp "$TOUR/../wasi/mcp-client.cjs" .
mkdir src
echo 'void greet(char *to, const char *name) { strcpy(to, name); }' >src/main.c
echo 'char *token = "hunter2";' >private.c

say "A linter, built from C just now, reads the directory named and nothing beside it."
show "wasiwrap --ro src lint.wasm src/main.c"
show_refused "wasiwrap --ro src lint.wasm src/../private.c"

say "Through its WIT interface it needs no files at all."
show "wasiwrap --invoke 'check(\"gets(line);\")' lint.wasm"

say "Fuel is a limit that is the same on every machine."
show_refused "wasiwrap --fuel 1000 --ro src lint.wasm src/main.c"

if (($(node -p 'parseInt(process.versions.node)') >= 20)); then
    say "An MCP client asks a confined server for two files."
    show "node mcp-client.cjs src/main.c private.c -- wasiwrap --ro src mcp-server.wasm"
fi
