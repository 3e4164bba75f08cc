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
//
// # Acceptance
//
// Each task is cloned from HEAD plus the work accepted so far. Its session's
// processes are ended before any evidence is taken. Exactly the files that the
// receipt covers become one commit; the worker's own commits are not kept. A first
// failed check that the worker explains gets one more turn. When the sum is
// checked, a check that expects failure is left out if another task comes after
// its own. Several repositories are delivered one after another once all have
// passed, so a failure of git can leave some to [Coordinator.Resume].
//
// A receipt does not cover ignored files, even those that a new .gitignore hides
// along with itself. A submodule is one path: a task may move it to a commit that
// its remote has, and any other work in it holds the run. The alarms for
// publishing and for starting an agent know only well-known commands, and sound
// once the call has begun. The role is the barrier.
//
// # Advisors
//
// An advisor is a fresh reviewer in an empty folder, given one closed question
// and no transcript. No other model ever stands in for it. The gates are:
//
//	risk      under CONSULT                     assessed, more evidence
//	plan      under ORCHESTRATE or CONSULT      acceptable, revise, reject
//	evidence  after a receipt passes            sufficient, incomplete, blocking
//	blocker   at a hold on failure or claim     diagnosed, more evidence, escalate
//
// "revise" sends a model's plan back once, and a diagnosis is added to the hold.
// Any other verdict but a gate's first goes to the user.
//
// Every verdict needs a conclusion, basis, unknowns and confidence. That on a plan
// also needs a walk-through and a failure scenario; that on evidence, each
// criterion mapped and a way in which the pass could be wrong; a diagnosis, two
// hypotheses and a test that tells them apart. These are checked for being there,
// not for being wise.
//
// # Budgets
//
// With Coordinator.Journal and Coordinator.Budget set, a used-up budget holds the
// run. Workers then go on in their own conversations and clones, while a turn
// that was finding facts, planning or advising begins again.
package coord
