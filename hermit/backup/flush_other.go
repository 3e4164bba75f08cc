//go:build !linux

package backup

// flush leaves it to the system, which has no call for one whole disk.
func flush(string) error { return nil }
