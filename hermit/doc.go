// Package hermit holds what the other packages share.
//
// A [Host] runs a coding agent's CLI, and a [Channel] carries messages to and
// from people. A [Group] is a set of processes that can be ended whole. None of
// these needs a fleet.
//
// A [Root] is a fleet's folder, and an [Agent] is one workspace in it with its
// state files. The files are the truth: there is no database, writes are
// atomic, and locks die with their holder.
//
// # Conventions
//
// These hold in every package. A struct is set up by its fields, each with its
// default in its comment, before the first call of a method. A long-running
// part has Run, which returns nil once ctx is done and its work has ended; a
// [Channel]'s Receive returns ctx's error. Env on a host, a browser or a
// multiplexer is a whole environment, and nil is the process's; on a [Spec], a
// bridge or a fleet it is pairs to add. A nil Log is silent.
package hermit
