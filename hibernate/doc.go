// Package hibernate ends the processes of an idle agent and brings them back on
// the same conversation.
//
// A [Machine] makes the transitions of one agent, given a [Store] and a [Body].
// A [Keeper] applies a policy to many: it wraps the hermit.Host of a bridged
// agent, and watches the bot of an agent that lives in a [Pane]. A [Part] joins
// a Keeper to a fleet, and a [Control] gives the commands from outside.
//
// # Transitions
//
// Each runs under the store's lock, and may be repeated or raced.
//
//	            Hibernate    Wake     Stop
//	alive       hibernated*  alive    down
//	hibernated  hibernated   alive†   down
//	down        hibernated   alive†   down
//
//	* refused while the body is busy
//	† unchanged if the body fails to start; down if there is no body
//
// The conversation is recorded before any other step, so the wake target is on
// disk before anything is killed, and it is removed last.
//
//	Hibernate  conversation, write paused.json, stop the body, OnSleep, remove agent.pid, status "paused"
//	Wake       conversation, start the body, write agent.pid, status "idle", remove paused.json
//	Stop       conversation, stop the body, remove agent.pid, status "idle", remove paused.json
//
// # Readings
//
// Every combination of files has a reading. Where the files and the body
// disagree, as after a crash, the body is right, and Recover mends the files.
//
//	agent.pid      paused.json  reading     conversation            Recover
//	live           none         alive       session-status.json     nothing
//	live           any          alive       session-status.json     finishes the wake
//	none or stale  any          hibernated  paused.json             finishes hibernating, or the wake if the body runs
//	none or stale  none         down        session-status.json     removes agent.pid, or writes it if the body runs
//
// A pid is stale if it is unreadable, has ended or now belongs to another
// process; that process is never signalled. A broken paused.json still says
// that the agent sleeps. If the file that should name the conversation does
// not, the other one does, and then the copy under .hermit. If a file is broken
// and none names it, Hibernate and Wake refuse, rather than begin a new one.
//
// # Limits of panes
//
// In a pane that another program started, a job that has left the process tree
// survives the first hibernation. Without the state hook, shell commands are the
// only background tasks known to keep such an agent awake. If Claude Code offers
// "Resume from summary" on a wake, that is picked; the tests script that dialog
// from public descriptions.
package hibernate
