// Package claude runs Claude Code: headless as a [hermit.Host], in its own
// interface as a [hermit.Terminal], and over its stored conversations as a
// [hermit.Archive] and a [hermit.History].
//
// All that hermitkit knows of that CLI's flags, streams, screens and files
// is here; its hooks are in package hook.
package claude
