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
package hook
