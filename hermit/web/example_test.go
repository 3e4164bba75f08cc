package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/web"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

// A Server is a part of a fleet, and a handler that a program can serve itself.
func ExampleServer() {
	dir, err := os.MkdirTemp("", "fleet")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	config := fleet.Config{Root: hermit.Root(dir)}
	if _, err := workspace.Create(config, workspace.Spec{Name: "asst"}); err != nil {
		log.Panic(err)
	}
	token, err := web.Keys{Root: config.Root}.AddToken(web.Key{Name: "mine"})
	if err != nil {
		log.Panic(err)
	}

	j := &journal.Journal{Root: config.Root}
	server := &web.Server{Journal: j}
	ctx, stop := context.WithCancel(context.Background())
	ask := func() {
		defer stop()
		request := httptest.NewRequest(http.MethodPost, "http://localhost/api/agents/asst/messages", strings.NewReader(`{"text": "hello"}`))
		request.Header.Set("Authorization", "Bearer "+token)
		response := httptest.NewRecorder()
		server.ServeHTTP(response, request)
		var receipt struct{ State, Text string }
		if err := json.NewDecoder(response.Body).Decode(&receipt); err != nil {
			log.Panic(err)
		}
		fmt.Println(receipt.State, receipt.Text)
	}
	f := &fleet.Fleet{
		Config:  config,
		Hosts:   map[string]hermit.Host{"claude": &hermittest.Host{}},
		Parts:   []fleet.Part{journal.Part{Journal: j}, server},
		OnStart: func() { go ask() },
	}
	if err := f.Run(ctx); err != nil {
		log.Panic(err)
	}
	// Output: answered echo: hello
}
