# shellcheck shell=bash
# Runs as root, with a workspace, a marker file, a shell and a command as its arguments.
# omnius cannot signal root's processes, so it holds stdin open: when that closes, the command ends.
# The password may have come after the wait for it was given up.
read -rt 0 && exit 1
cd "$1" || exit 126
: >"$2"
# The shell's own notice that the job is done is no part of the output.
exec 3<&0 </dev/null 2>/dev/null
set -m
"$3" -c -- "$4" 3<&- 2>&1 &
job=$!
(
    trap '' TERM HUP
    read -r _ <&3
    kill -TERM -- "-$job" && sleep 1
    kill -KILL -- "-$job"
) >/dev/null 2>&1 &
watcher=$!
set +m
wait "$job"
status=$?
kill -KILL -- "-$watcher" "-$job"
wait "$watcher"
exit "$status"
