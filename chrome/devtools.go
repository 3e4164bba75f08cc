package chrome

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/systeminfo"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"

	"github.com/hermitkit/hermitkit/hermit"
)

// answerTimeout is how long a running Chrome has to answer before it counts as hung.
const answerTimeout = 15 * time.Second

// Attach returns a chromedp context for a new tab of the running browser.
// Cancelling it, or ctx, closes that tab and nothing else. A context derived
// from it for an existing tab needs chromedp.WithDetachOnCancel, or chromedp
// closes that one too.
func (b *Browser) Attach(ctx context.Context) (tab context.Context, cancel context.CancelFunc, err error) {
	endpoint, err := b.Endpoint(ctx)
	if err != nil {
		return nil, nil, err
	}
	ctx, disconnect := remote.NewAllocator(ctx, endpoint.URL, remote.NoModifyURL, remote.WithDialTimeout(answerTimeout))
	tab, closeTab := chromedp.NewContext(ctx)
	cancel = func() { closeTab(); disconnect() }
	// The first call ties the tab to its context, which a caller's timeout must not be.
	if err := chromedp.Do(tab); err != nil {
		cancel()
		return nil, nil, fmt.Errorf("open a tab in the Chrome of %s: %w", b.Agent.Name, err)
	}
	return tab, cancel, nil
}

// Screenshot returns a PNG of the whole page at url, as the agent's browser
// sees it. It starts the browser if need be.
func (b *Browser) Screenshot(ctx context.Context, url string) ([]byte, error) {
	const lossless = 100
	if _, err := b.Start(ctx); err != nil {
		return nil, err
	}
	tab, cancel, err := b.Attach(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	if err := chromedp.Do(tab, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url)); err != nil {
		return nil, fmt.Errorf("open %s: %w", url, err)
	}
	return chromedp.Run(tab, chromedp.FullScreenshot(lossless))
}

func socketPrefix(addr netip.AddrPort) string { return "ws://" + addr.String() + "/devtools/browser/" }

// socketAt asks whoever listens at addr for its WebSocket URL.
func socketAt(ctx context.Context, addr netip.AddrPort) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr.String()+"/json/version", nil)
	if err != nil {
		return "", err
	}
	// A bare transport follows no redirect and uses no proxy.
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return "", fmt.Errorf("%s does not answer (%w)", addr, err)
	}
	defer resp.Body.Close()
	var version struct {
		URL string `json:"webSocketDebuggerUrl"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&version) != nil || !strings.HasPrefix(version.URL, socketPrefix(addr)) {
		return "", fmt.Errorf("what answers on %s is not a Chrome", addr)
	}
	return version.URL, nil
}

// prove returns an error unless r's own Chrome answers on 127.0.0.1.
func (r record) prove(ctx context.Context) error {
	addr := loopback4(r.Port)
	if !strings.HasPrefix(r.URL, socketPrefix(addr)) {
		return fmt.Errorf("it listens on %s and not on %s", loopback6(r.Port), addr)
	}
	url, err := socketAt(ctx, addr)
	if err == nil && url != r.URL {
		return fmt.Errorf("another browser answers on %s", addr)
	}
	return err
}

// recognise finds the Chrome that another launcher wrote chrome.json for. It
// has to say itself that it has that pid and this profile. It may be on [::1],
// where a collision has put it.
func (h home) recognise(ctx context.Context, n notice) (_ hermit.Process, url string, ok bool) {
	profile := cmp.Or(n.Profile, h.path(profileDir))
	if n.PID == nil || n.Port == 0 || !sameFile(profile, h.path(profileDir)) {
		return hermit.Process{}, "", false
	}
	process, err := hermit.FindProcess(*n.PID)
	if err != nil {
		return hermit.Process{}, "", false
	}
	for _, addr := range []netip.AddrPort{loopback4(n.Port), loopback6(n.Port)} {
		if url, err := socketAt(ctx, addr); err == nil && hasPID(ctx, url, process.PID) && hasProfile(ctx, url, profile) {
			return process, url, true
		}
	}
	return hermit.Process{}, "", false
}

func hasPID(ctx context.Context, url string, pid int) bool {
	info, err := call[systeminfo.GetProcessInfoResult](ctx, url, systeminfo.CommandGetProcessInfo)
	return err == nil && slices.ContainsFunc(info.ProcessInfo, func(p *systeminfo.ProcessInfo) bool {
		return p != nil && p.Type == "browser" && int(p.ID) == pid
	})
}

func hasProfile(ctx context.Context, url, profile string) bool {
	info, err := call[struct{ CommandLine string }](ctx, url, systeminfo.CommandGetInfo)
	return err == nil && strings.Contains(strings.ReplaceAll(info.CommandLine, `"`, "")+" ", "--user-data-dir="+profile+" ")
}

// call sends the browser one command without opening a tab, as chromedp would.
func call[R any](ctx context.Context, url string, method cdproto.MethodType) (result R, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	conn, err := remote.DialContext(ctx, url)
	if err != nil {
		return result, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // its Read ignores ctx
	if err := conn.Write(ctx, &cdproto.Message{ID: 1, Method: method}); err != nil {
		return result, err
	}
	var reply cdproto.Message
	if err := conn.Read(ctx, &reply); err != nil {
		return result, err
	}
	if reply.Error != nil {
		return result, reply.Error
	}
	err = json.Unmarshal(reply.Result, &result)
	return result, err
}
