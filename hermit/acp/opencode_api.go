package acp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
)

// An opencodeAPI calls the HTTP server of one run of opencode.
type opencodeAPI struct {
	address, password, dir string
	client                 http.Client
}

// newOpencodeAPI has the server listen on loopback with a password, whatever the
// user's settings say.
func newOpencodeAPI(l *launch) (*opencodeAPI, error) {
	const patience = 20 * time.Second
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("find a port for opencode: %w", err)
	}
	a := &opencodeAPI{address: free.Addr().String(), password: rand.Text(), dir: l.plan.Dir}
	a.client = http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}} // with no proxy
	_, port, err := net.SplitHostPort(a.address)
	l.argv = append(l.argv, "--hostname=127.0.0.1", "--port="+port, "--mdns=false")
	l.env = append(l.env, "OPENCODE_SERVER_USERNAME=opencode", "OPENCODE_SERVER_PASSWORD="+a.password)
	return a, errors.Join(err, free.Close())
}

type statusError int

func (s statusError) Error() string { return "opencode's server answers " + strconv.Itoa(int(s)) }

func (a *opencodeAPI) get(ctx context.Context, path string, reply any) error {
	return a.do(ctx, http.MethodGet, path, "", reply)
}

func (a *opencodeAPI) do(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+a.address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth("opencode", a.password)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Opencode-Directory", url.PathEscape(a.dir))
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return statusError(response.StatusCode)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// usage returns the totals of a conversation and of its sub-agents', by their ids.
// It does not look beneath one whose totals are as in earlier.
func (a *opencodeAPI) usage(ctx context.Context, id string, earlier map[string]hermit.ModelUsage) (map[string]hermit.ModelUsage, error) {
	type stored struct {
		ID     string
		Model  struct{ ID, ProviderID string }
		Cost   float64
		Tokens *struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		}
	}
	all := make([]stored, 1)
	if err := a.get(ctx, "/session/"+id, &all[0]); err != nil {
		return nil, err
	}
	totals := map[string]hermit.ModelUsage{}
	for i := 0; i < len(all); i++ {
		s, t := all[i], all[i].Tokens
		if t == nil {
			return nil, errors.New("this version of opencode keeps no totals")
		}
		totals[s.ID] = hermit.ModelUsage{
			Model: strings.Trim(s.Model.ProviderID+"/"+s.Model.ID, "/"),
			Usage: hermit.Usage{Input: t.Input + t.Cache.Read + t.Cache.Write, Cached: t.Cache.Read, Output: t.Output + t.Reasoning, Cost: s.Cost},
		}
		if old, known := earlier[s.ID]; i > 0 && known && old == totals[s.ID] {
			continue
		}
		var children []stored
		if err := a.get(ctx, "/session/"+url.PathEscape(s.ID)+"/children", &children); err != nil {
			return nil, err
		}
		all = append(all, children...)
	}
	return totals, nil
}

type opencodeMessage struct {
	Info struct {
		ID      sdk.MessageId
		Summary json.RawMessage
		Error   struct {
			Name string
			Data struct {
				Message    string
				StatusCode int
			}
		}
	}
	Parts []struct{ Type, Text string }
}

func (m opencodeMessage) text() string {
	var text strings.Builder
	for _, part := range m.Parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}
