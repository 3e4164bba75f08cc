#!/bin/sh
# Stands in for `codex exec --json` in the soak, where 2,000 real turns would take
# too long. Like Codex it prints its events, keeps a rollout, holds the thread's
# lock, and refuses a thread whose rollout is gone. Agents named real* get Codex.
case $HERMIT_AGENT in real*) exec "$REAL_CODEX" "$@" ;; esac

id=
while [ $# -gt 0 ]; do
	[ "$1" = resume ] && id=$2
	shift
done
tag=
while read -r line || [ -n "$line" ]; do
	case $line in *msg-*) tag=msg-${line#*msg-} && tag=${tag%% *} ;; esac
done

resumed=$id
[ -n "$id" ] || read -r id </proc/sys/kernel/random/uuid
rollout=$CODEX_HOME/sessions/2026/01/01/rollout-2026-01-01T00-00-00-$id.jsonl
if [ -n "$resumed" ] && [ ! -s "$rollout" ]; then
	echo "Error: no rollout found for thread id $id" >&2
	exit 1
fi
exec 9>"$CODEX_HOME/thread-writer-locks/$id.lock"
flock 9
[ -n "$resumed" ] || printf '{"type":"session_meta","payload":{"id":"%s","cwd":"%s"}}\n' "$id" "$PWD" >"$rollout"
echo '{"type":"turn_context","payload":{}}' >>"$rollout"

printf '{"type":"thread.started","thread_id":"%s"}\n{"type":"turn.started"}\n' "$id"
echo '{"type":"item.started","item":{"type":"command_execution","command":"work"}}'
case $tag in *7) setsid sleep 3000 9>&- >/dev/null 2>&1 & ;; esac # a job left running
sleep "0.${tag##*[0-9][0-9][0-9][0-9]}" 9>&-
printf '{"type":"item.completed","item":{"type":"agent_message","text":"done %s in run %s"}}\n' "$tag" $$
echo '{"type":"turn.completed","usage":{"input_tokens":100,"output_tokens":10}}'
