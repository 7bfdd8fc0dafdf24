#!/bin/sh
# Makes this folder's journal.sql and history.txt. Run it here, with release 0.1.0 as the argument.
set -eu
onepen=$1 out=$PWD scratch=$(mktemp -d)
export HOME="$scratch" ONEPEN_HOME="$scratch/state" GIT_CONFIG_NOSYSTEM=1
umask 022
git init -q -b main "$scratch/tree" && cd "$scratch/tree"
git config user.name test && git config user.email test@example.invalid

# call SESSION TOOL ARGUMENTS [TOOL ARGUMENTS]... makes the calls in turn, each after the last reply.
call() {
    mkfifo ../in ../out
    "$onepen" mcp --name "$1" <../in >../out &
    exec 3>../in 4<../out && shift
    ask initialize '{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}'
    echo '{"jsonrpc":"2.0","method":"notifications/initialized"}' >&3
    while [ $# -gt 0 ]; do ask tools/call "{\"name\":\"$1\",\"arguments\":$2}" && shift 2; done
    exec 3>&- 4<&- && wait $! && rm ../in ../out
}
ask() {
    printf '{"jsonrpc":"2.0","id":1,"method":"%s","params":%s}\n' "$1" "$2" >&3 && read -r reply <&4
    case $reply in *'"isError":true'*) echo "$reply" && exit 1 ;; esac
}
edit() {
    call "$1" read "{\"file_path\":\"$2\"}" \
        edit "{\"file_path\":\"$2\",\"old_string\":\"$3\",\"new_string\":\"$4\"}"
}
run() { "$onepen" exec --session "$1" -- sh -c "$2"; }

for name in notes load done; do seq -f 'line %g' 9 >$name.txt; done
for name in old gone shell; do seq -f "$name %g" 9 >$name.txt; done
echo true >run.sh
echo 'history_days = 36500' >.onepen.toml
git add -A && git commit -qm 'by a person'

edit ann done.txt 'line 1' 'committed'
edit bob notes.txt 'line 9' "bob's nine"
"$onepen" commit --session ann -m 'by ann'
edit ann notes.txt 'line 1' "ann's one"
edit ann load.txt 'line 4\n' 'line 4\nn = load()\nreturn n\n'
edit bob load.txt 'load()' 'load(fast=True)'
call ann write '{"file_path":"made.txt","content":"made\n"}'
call ann read '{"file_path":"gone.txt"}' delete '{"file_path":"gone.txt"}'
call bob read '{"file_path":"old.txt"}' rename '{"from":"old.txt","to":"new.txt"}'
run bob 'chmod +x run.sh'
run cat 'echo appended >>shell.txt'
run bob 'touch ../began; until [ -e ../done ]; do sleep 0.1; done' &
until [ -e ../began ]; do sleep 0.1; done
run cat 'echo whose >unsure.txt'
touch ../done && wait $!
edit cat notes.txt 'line 5' 'undone'
"$onepen" undo --session cat -- notes.txt
edit cat done.txt 'line 9' "cat's nine"
"$onepen" status && "$onepen" stop

{
    echo 'PRAGMA auto_vacuum = INCREMENTAL; PRAGMA user_version = 1;'
    sqlite3 "$ONEPEN_HOME"/*/journal.db .dump
} >"$out/journal.sql"
git checkout -qb files && git add -A && git commit -qm 'the work tree'
git fast-export main files >"$out/history.txt"
