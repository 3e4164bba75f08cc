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
// It is tested against codex-cli 0.177.3 on Linux, with the scripted model of
// package codextest.
package codex
