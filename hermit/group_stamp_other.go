//go:build !linux

package hermit

// No other system lets one process read or set the limits of another. With no
// limit free, nothing is stamped.

func readStamps(int) stamps                   { return stamps{} }
func writeStamps(int, stamps, stamps) bool    { return false }
func listProcsFrom(int) (map[int]proc, error) { return listProcs() }
