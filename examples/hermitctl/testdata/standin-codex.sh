#!/bin/sh
# Stands in for `codex exec --json` in the soak, where 20 real agents would take
# too long. Like Codex it prints its events, talks before its tool, keeps a rollout
# and the thread's usage, holds the thread's lock, and refuses a thread that is locked
# or whose rollout is gone. It has no app-server. Agents named real* get Codex.
# The first try at some messages meets a usage limit or a busy provider.
case $HERMIT_AGENT in real*) exec "$REAL_CODEX" "$@" ;; esac
case " $* " in *" app-server "*)
	echo "error: unrecognized subcommand 'app-server'" >&2
	exit 2
	;;
esac

id=
while [ $# -gt 0 ]; do
	[ "$1" = resume ] && id=$2
	shift
done
tag= tags=
while read -r line || [ -n "$line" ]; do
	case $line in *msg-*) tag=msg-${line#*msg-} && tag=${tag%% *} && tags="$tags$tag " ;; esac
done

resumed=$id
[ -n "$id" ] || read -r id </proc/sys/kernel/random/uuid
rollout=$CODEX_HOME/sessions/2026/01/01/rollout-2026-01-01T00-00-00-$id.jsonl
if [ -n "$resumed" ] && [ ! -s "$rollout" ]; then
	echo "Error: no rollout found for thread id $id" >&2
	exit 1
fi
exec 9>"$CODEX_HOME/thread-writer-locks/$id.lock"
if ! flock -n 9; then
	echo "Error: thread $id already has an active writer" >&2
	exit 1
fi
[ -n "$resumed" ] || printf '{"type":"session_meta","payload":{"id":"%s","cwd":"%s"}}\n' "$id" "$PWD" >"$rollout"
echo '{"type":"turn_context","payload":{}}' >>"$rollout"

printf '{"type":"thread.started","thread_id":"%s"}\n{"type":"turn.started"}\n' "$id"
refuse() {
	[ -e "$CODEX_HOME/$1-$tag" ] && return
	: >"$CODEX_HOME/$1-$tag"
	printf '{"type":"error","message":"%s"}\n{"type":"turn.failed","error":{"message":"%s"}}\n' "$2" "$2"
	exit 1
}
case $tag in
*11 | *51) refuse limit "You've hit your usage limit. Try again later." ;;
*12 | *52) refuse busy "exceeded retry limit, last status: 429 Too Many Requests" ;;
esac
command='"id":"item_1","type":"command_execution","command":"/bin/bash -lc work","aggregated_output":""'
echo '{"type":"item.completed","item":{"id":"item_0","type":"agent_message","text":"Looking.","phase":"commentary"}}'
printf '{"type":"item.started","item":{%s,"exit_code":null,"status":"in_progress"}}\n' "$command"
case $tag in
*7) setsid sleep 3000 9>&- >/dev/null 2>&1 & ;;                                           # a job left running
*5) env -i "HERMIT_ROOT=$HERMIT_ROOT" setsid -f /bin/sleep 3000 9>&- >/dev/null 2>&1 ;; # a daemon
esac
sleep "0.${tag##*[0-9][0-9][0-9][0-9]}" 9>&-
printf '{"type":"item.completed","item":{%s,"exit_code":0,"status":"completed"}}\n' "$command"
printf '{"type":"item.completed","item":{"id":"item_2","type":"agent_message","text":"done %sin run %s","phase":"final_answer"}}\n' "$tags" $$
turns=$(grep -c turn_context "$rollout" 9>&-)
total="{\"input_tokens\":${turns}00,\"output_tokens\":${turns}0}"
printf '{"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":%s,"last_token_usage":{"input_tokens":100,"output_tokens":10}}}}\n' "$total" >>"$rollout"
printf '{"type":"turn.completed","usage":%s}\n' "$total"
