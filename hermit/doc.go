// Package hermit holds what the other packages share.
//
// A [Host] runs a coding agent's CLI, and a [Channel] carries messages to and
// from people. A [Group] is a set of processes that can be ended whole. None of
// these needs a fleet.
//
// A [Root] is a fleet's folder, and an [Agent] is one workspace in it with its
// state files. The files are the truth: there is no database, writes are
// atomic, and locks die with their holder.
package hermit
