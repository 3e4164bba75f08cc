package chrome_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

var portsGiven atomic.Int32

// testRange returns ports that no other test has, and that no real fleet or
// outgoing connection is likely to.
func testRange(count int) chrome.Ports {
	return chrome.Ports{First: 23000 + int(portsGiven.Add(int32(count))) - count, Count: count}
}

// alike returns n names that hash to one port.
func alike(ports chrome.Ports, n int) (names []string) {
	for i := 0; len(names) < n; i++ {
		if name := fmt.Sprint("agent-", i); ports.Hash(name) == ports.Hash("agent-0") {
			names = append(names, name)
		}
	}
	return names
}

func listen(t testing.TB, host string, port int) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", net.JoinHostPort(host, fmt.Sprint(port)))
	if err != nil && host == "::1" {
		hermittest.Skip(t, "needs IPv6 loopback: "+err.Error())
	}
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestPortIsTheShellsCksum(t *testing.T) {
	t.Parallel()
	is, cksum := is.New(t), hermittest.Program(t, "cksum")
	random := rand.New(rand.NewPCG(4, 0))
	names := []string{"", "asst", "助手", "a b\n", strings.Repeat("x", 255), strings.Repeat("x", 256), strings.Repeat("x", 65536)}
	for range 150 {
		name := make([]byte, random.IntN(300))
		for i := range name {
			name[i] = byte(random.Uint32())
		}
		names = append(names, string(name))
	}
	for _, name := range names {
		cmd := exec.Command(cksum)
		cmd.Stdin = strings.NewReader(name)
		out, err := cmd.Output()
		is.NoErr(err)
		var sum int64
		_, err = fmt.Sscan(string(out), &sum)
		is.NoErr(err)
		is.Equal(chrome.Port(name), 19900+int(sum%100))
		is.Equal(chrome.Ports{First: 7, Count: 65521}.Hash(name), 7+int(sum%65521))
	}
}

func TestClaim(t *testing.T) {
	t.Parallel()
	is, ports := is.New(t), testRange(4)
	var taken []int
	ports.Taken = func() ([]int, error) { return taken, nil }
	after := func(n int) int { return ports.First + (ports.Hash("a")-ports.First+n)%4 }
	claim := func(previous int) int {
		recorded := 0
		port, err := ports.Claim(t.Context(), "a", previous, func(port int) error { recorded = port; return nil })
		is.NoErr(err)
		is.Equal(port, recorded)
		return port
	}
	is.Equal(claim(0), after(0))
	is.Equal(claim(after(2)), after(2)) // a fallback port is kept
	is.Equal(claim(80), after(0))       // unless the range has changed
	taken = []int{after(0)}
	is.Equal(claim(after(0)), after(1))
	listen(t, "127.0.0.1", after(1))
	is.Equal(claim(0), after(2))
	listen(t, "::1", after(2))
	is.Equal(claim(0), after(3))

	broken := errors.New("disk full")
	_, err := ports.Claim(t.Context(), "a", 0, func(int) error { return broken })
	is.Equal(err, broken)
	taken = append(taken, after(3))
	_, err = ports.Claim(t.Context(), "a", 0, nil)
	is.True(errors.Is(err, chrome.ErrNoPort))
	is.True(strings.Contains(err.Error(), fmt.Sprintf("%d to %d", ports.First, ports.First+3)))

	for _, bad := range []chrome.Ports{{First: -1}, {Count: -1}, {First: 65500}, {First: 1 << 30, Count: 1}} {
		_, err = bad.Claim(t.Context(), "a", 0, nil)
		is.True(err != nil && !errors.Is(err, chrome.ErrNoPort))
	}
}

func TestClaimIsOneStep(t *testing.T) {
	t.Parallel()
	is, ports := is.New(t), testRange(30)
	var mu sync.Mutex // for the race detector, which does not know of file locks
	var taken []int
	ports.Lock = filepath.Join(t.TempDir(), "new", "lock")
	ports.Taken = func() ([]int, error) {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(taken), nil
	}
	var wg sync.WaitGroup
	for _, name := range alike(ports, 20) {
		wg.Go(func() {
			_, err := ports.Claim(t.Context(), name, 0, func(port int) error {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
				defer cancel()
				_, err := ports.Claim(ctx, "latecomer", 0, func(int) error { return nil })
				is.True(errors.Is(err, context.DeadlineExceeded))
				mu.Lock()
				defer mu.Unlock()
				taken = append(taken, port)
				return nil
			})
			is.NoErr(err)
		})
	}
	wg.Wait()
	slices.Sort(taken)
	is.Equal(len(slices.Compact(taken)), 20)
}
