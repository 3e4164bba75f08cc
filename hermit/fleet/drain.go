package fleet

// Drain keeps turns from beginning until undo is called, while messages are still
// stored. To stop without cutting a turn short, end Run's context once [Fleet.Busy]
// is empty. reason is a sentence for those whose messages wait.
func (f *Fleet) Drain(reason string) (undo func()) { return f.gate.Drain(reason) }

// Busy lists the agents that are in a turn, by name. A pane's turns are not among them.
func (f *Fleet) Busy() []string { return f.gate.Busy() }
