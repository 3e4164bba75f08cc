package hibernate

// RetryPanes is what a Part does on /resume.
func (k *Keeper) RetryPanes() { k.retryPanes() }
