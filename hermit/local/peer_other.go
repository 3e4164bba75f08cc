//go:build !linux && !darwin

package local

func peerPID(uintptr) (int, error) { return 0, errNoPeers }
