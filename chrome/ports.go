package chrome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	defaultFirstPort = 19900
	defaultPortCount = 100
	maxPort          = 65535
)

// ErrNoPort means that every port of the range is taken.
var ErrNoPort = errors.New("no free port")

// Port returns the port that a name hashes to in the default range:
// 19900 + cksum(name) % 100, with the cksum of the shell.
func Port(name string) int { return Ports{}.Hash(name) }

// Ports hands out the ports of a range, one to a name.
type Ports struct {
	// First is the lowest port. The default is 19900.
	First int
	// Count is the size of the range. The default is 100.
	Count int
	// Lock is the path of a file that makes a claim one step, across processes.
	// The default is no lock.
	Lock string
	// Taken lists the ports that others have claimed, whether or not they listen
	// now. It is called under the lock. The default is none.
	Taken func() ([]int, error)
}

func (p Ports) bounds() (first, count int) {
	return cmp.Or(p.First, defaultFirstPort), cmp.Or(p.Count, defaultPortCount)
}

// Check returns an error if the range is not one of real ports.
func (p Ports) Check() error {
	if first, count := p.bounds(); first < 1 || count < 1 || first > maxPort || count > maxPort-first+1 {
		return fmt.Errorf("a range of %d ports from %d does not lie between 1 and %d", count, first, maxPort)
	}
	return nil
}

// Hash returns the port that name gets if there is no collision.
func (p Ports) Hash(name string) int {
	first, count := p.bounds()
	return first + int(int64(cksum(name))%int64(count))
}

// Claim chooses a port for name, and calls record (required) with it under the
// lock, so that it is in Taken before anyone else chooses. The choice is previous
// (the port that name had before, or 0), else the hashed port, else the next one,
// passing over what is Taken and what has a listener on either loopback address.
func (p Ports) Claim(ctx context.Context, name string, previous int, record func(port int) error) (int, error) {
	if err := p.Check(); err != nil {
		return 0, err
	}
	if p.Lock != "" {
		unlock, err := lock(ctx, p.Lock)
		if err != nil {
			return 0, err
		}
		defer unlock()
	}
	var taken []int
	if p.Taken != nil {
		var err error
		if taken, err = p.Taken(); err != nil {
			return 0, fmt.Errorf("list the ports that are taken: %w", err)
		}
	}
	first, count := p.bounds()
	open := func(port int) bool { return !slices.Contains(taken, port) && free(port) }
	if first <= previous && previous < first+count && open(previous) {
		return previous, record(previous)
	}
	home := p.Hash(name) - first
	for i := range count {
		if port := first + (home+i)%count; open(port) {
			return port, record(port)
		}
	}
	return 0, fmt.Errorf("%w from %d to %d for %s: stop a browser, or widen the range", ErrNoPort, first, first+count-1, name)
}

func loopback4(port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port))
}

func loopback6(port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port))
}

// free counts a listener on [::1] too: a tool that dials localhost may reach it.
func free(port int) bool {
	binds := func(addr netip.AddrPort) bool {
		l, err := net.Listen("tcp", addr.String())
		return err == nil && l.Close() == nil
	}
	return binds(loopback4(port)) && (binds(loopback6(port)) || !binds(loopback6(0)))
}

// cksum is the POSIX CRC, which unlike hash/crc32 is not reflected and takes in
// the length.
func cksum(s string) uint32 {
	const polynomial = 0x04c11db7
	data := []byte(s)
	for n := len(s); n > 0; n >>= 8 {
		data = append(data, byte(n))
	}
	var crc uint32
	for _, b := range data {
		crc ^= uint32(b) << 24
		for range 8 {
			crc = crc<<1 ^ crc>>31*polynomial
		}
	}
	return ^crc
}

// lock waits for a file lock, which dies with its holder.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	l := flock.New(path)
	if _, err := l.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = l.Close() }, nil
}
