// Package codex runs OpenAI's Codex CLI as a [hermit.Host], a [hermit.Terminal]
// and a [hermit.Archive].
//
// Under [Exec], the default, each turn is one "codex exec", so an idle session
// holds no process. Under [AppServer] a session keeps one "codex app-server"
// while it has work, which streams, asks, compacts, and can be steered and
// interrupted. The two share their conversations.
//
// The whole role is given at every start, because Codex carries some rights over
// a resume. A job that the agent detaches with full access outlives its turn and
// its server, and ends when a turn is cancelled or the session is closed.
//
// A session takes every [hermit.Feature], on both protocols and in the terminal.
//
// # The app server
//
// A steer drops a reply that is being written, and leaves a running command. The
// model gets it at once or when its call returns. A compaction and an unprompted
// turn cannot be steered. An interrupt ends the command that the model has just
// started or is polling, and leaves other commands and sub-agents; if it is not
// clear which that is, all are ended, with a warning. Prompt.Await waits for the
// turn's sub-agents, and has the model reply to them.
//
// A grant covers one command in one folder, writing the same files, or the exact
// input of an MCP tool. Codex is only told "accept" or "decline", so it writes no
// rule. Forms that an MCP server asks for are declined.
//
// A change to AGENTS.md, config.toml, auth.json or the program restarts the server
// before the next turn, unless it has jobs. A rules file that appears ends them.
// The conversation is locked while the server runs, so close the session before
// opening it elsewhere.
//
// # On either protocol
//
// Spec.Folders are writable for a controller and an impl. Codex ignores new
// instructions on a resume, so changed ones go before the next prompt; a terminal
// resumed with no prompt gets a new role's sandbox and not its wording. A model
// that Codex does not list is checked with one request of a few thousand tokens.
//
// Instructions and MCP headers are in neither the command line nor the
// environment. A terminal's are in hermitkit-*.config.toml under Host.Home, which
// stays, and which the agent can read.
//
// A sandbox that is cut during a command leaves empty .git, .codex, .agents and
// .aws folders. The host removes them after a headless session, but not after a
// terminal.
//
// It is tested against codex-cli 0.177.3 on Linux, with the scripted model of
// package codextest.
package codex
