// Package coord gives work to coding agents and accepts it only on evidence.
// Every mechanical rule is code, and models are left the judgement.
//
// Three parts are useful alone. [Route] picks the smallest workflow for some
// facts. An [Inspection] takes a [Receipt] of a change from git and from checks
// that it runs itself. A [Coordinator] joins the two: each task is written in a
// clone of its own, and the user's checkout is fast-forwarded once, after every
// task and their sum have passed. Anything amiss is a [Tripwire], which holds
// the run for the user and changes nothing.
//
// It needs git and sh on PATH. See docs/coordinator.md.
package coord
