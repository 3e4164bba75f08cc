// Package hook is Claude Code's hook protocol, and ready-made hooks.
//
// To write a hook, give a [Hook] a function from [Input] to [Output] and call
// [Hook.Run] from main. [Named] returns a ready-made one, and [Settings] puts
// those in a settings file. docs/hooks.md describes each.
//
// A hook fails open: on broken input, an error or a panic it prints no
// decision. Exit 0 whatever Run returns, since Claude Code takes exit 2 for a
// refusal. Only role-guard fails closed.
//
// # Opting one session into keep-going
//
// A spawner makes a worker.Goal with the project's folder and an ID of its
// choice, and calls its Begin. It then starts Claude Code with keep-going in
// --settings, which no other process sees, with HERMIT_GOAL (worker.GoalEnv)
// set to the ID, and with CLAUDE_CODE_STOP_HOOK_BLOCK_CAP no lower than
// KEEP_GOING_MAX. The goal belongs to the first session that stops; one that
// follows it in the same process, after /clear, is free.
//
// Begin notes the modification time of the marker files that exist, and such a
// marker counts only once it has been written again. Nothing is deleted.
// Without HERMIT_GOAL, each session that runs the hook has a goal of its own,
// begun when the session starts.
//
// # path-guard
//
// What lives in Claude Code's store passes: memory/, tool-results/, subagents/,
// transcripts, another project's folder, and any path that exists.
//
// # comment-guard
//
// It reads Go, JavaScript, TypeScript, JSX, Python, Ruby, Rust, C, C++,
// Objective-C, C#, Java, Kotlin, Scala, Swift, Dart, PHP, Lua, SQL, shell, YAML,
// TOML, HCL, Protocol Buffers, CSS, SCSS, Less, HTML, XML, Vue, Svelte,
// Dockerfiles and Makefiles, in files of up to 2 MiB. A comment is not new if the
// session cut it earlier, or HEAD has it in a file of that kind.
//
// Around a shell command it skips ignored files, and any tree with over 2,000
// uncommitted source files. After git checkout, merge, stash or the like, it
// reports only comments that the command spells out. A comment that someone else
// saves while a command runs is taken for the command's.
//
// # state
//
// session-status.json describes one session. Another in the folder takes it over
// only if the first one's process has ended and the folder is not an agent's, or
// if it runs in the process that agent.pid names. No hook fires on an interrupt,
// so the state turns idle only with Claude Code's reminder, about a minute later.
// A claude -p that exits on an API error gives the hook about 20 ms to start, so
// that error can go unrecorded. In a fleet's agent, the end of a turn in Claude's
// own interface also counts its tokens and saves the conversation from clean-up.
//
// # Files
//
// Under $XDG_STATE_HOME/hermitkit, panes/ has the last event of up to 500 panes
// for 30 days, and hooks/ has the hooks' notes for a week. Both can be deleted.
// image-guard keeps its copies of a project's pictures in .claude/state/images,
// and others with the notes. notify notes the time, to ring once per pane in 10 s.
//
// # cost-line
//
// Claude Code tells its cost only to the status line, so a worker has this hook
// as that, and before each tool. It shows the status line of the user's settings,
// but not a project's. It cannot be installed.
package hook
