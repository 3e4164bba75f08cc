// Package claude runs Claude Code: headless as a [hermit.Host], in its own
// interface as a [hermit.Terminal], and over its stored conversations as a
// [hermit.Archive] and a [hermit.History].
//
// All that hermitkit knows of that CLI's flags, streams, screens and files
// is here; its hooks are in package hook.
//
// # A turn
//
// One "claude -p" serves a session's turns, and its background tasks and timers
// end with it. A prompt is text: "/clear" runs no command and "@path" attaches
// no file. A sub-agent's text is never passed on.
//
// A steer reaches the model when the running tool ends. If no tool follows, the
// finished answer goes out as hermit.EventText and the same turn answers the
// steer. A compaction and a turn that the agent began by itself cannot be
// steered. An interrupt ends the foreground command and any open question, and
// leaves background commands, sub-agents and timers. Prompt.Await waits for the
// turn's sub-agents and workflows, and for no command.
//
// Spec.Instructions go after any --append-system-prompt and before the role's
// wording; sub-agents do not get them. Spec.Effort outranks --effort. A fork is
// made as its first turn starts. A model that the CLI does not list is checked
// with a request of one token.
//
// # Permission requests
//
// A question shows the whole command, diff, plan or input. A grant covers that
// command in that folder, that tool on that file, or else that exact input. The
// CLI is only ever told "allow once", and a role's deny rules hold whatever is
// approved.
//
// # Files
//
// The role, the hooks and any --settings are merged into one settings file, since
// the CLI heeds only its last. One wrong value voids a whole file, and with it
// the switch for the Telegram plugin. That file, the instructions and the MCP
// servers are kept in the agent's private folder, or with no agent in hermitkit/
// under Host.Home, and never on a command line.
//
// A terminal launch answers start-up dialogs in .claude.json, under the CLI's own
// lock, and so does a headless one whose workspace links to a .md file. It trusts
// the folder, allows external imports in an agent's workspace (for the whole git
// repository, if it is in one), and accepts an API key that was not refused
// before. A project's MCP servers are on in a terminal only with full access;
// headless, they are off only for a reviewer.
package claude
