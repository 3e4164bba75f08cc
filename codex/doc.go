// Package codex runs OpenAI's Codex CLI as a [hermit.Host], a [hermit.Terminal]
// and a [hermit.Archive].
//
// Each turn is one "codex exec" with the prompt on standard input, so an idle
// session holds no process. The whole role is given on every turn, because
// Codex carries some rights over a resume. A job that the agent detaches with
// full access outlives its turn, and ends when a turn is cancelled or the
// session is closed.
//
// It is tested against codex-cli 0.177.3 on Linux, with the scripted model of
// package codextest.
package codex
