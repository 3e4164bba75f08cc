package chrome_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
)

func ExamplePort() {
	fmt.Println(chrome.Port("asst"), chrome.Port("agent-a"), chrome.Port("agent-b"), chrome.Port("助手"))
	// Output: 19991 19951 19996 19944
}

// The allocator needs a lock path and a way to ask what is taken. Here the
// claims are kept in a slice; yours may be in files or a database.
func ExamplePorts_Claim() {
	dir, err := os.MkdirTemp("", "ports")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	var claimed []int
	ports := chrome.Ports{
		First: 22900, Count: 2,
		Lock:  filepath.Join(dir, "ports.lock"),
		Taken: func() ([]int, error) { return claimed, nil },
	}
	for _, name := range []string{"asst", "agent-a", "agent-b"} { // the first two hash alike
		fmt.Println(ports.Claim(context.Background(), name, 0, func(port int) error {
			claimed = append(claimed, port)
			return nil
		}))
	}
	// Output:
	// 22901 <nil>
	// 22900 <nil>
	// 0 no free port from 22900 to 22901 for agent-b: stop a browser, or widen the range
}

func ExampleBrowser_Attach() {
	ctx := context.Background()
	browser := &chrome.Browser{Agent: hermit.Agent{Root: "/srv/agents", Name: "scout"}}
	if _, err := browser.Start(ctx); err != nil {
		log.Fatal(err)
	}
	tab, closeTab, err := browser.Attach(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer closeTab() // Chrome and its other tabs stay
	if err := chromedp.Do(tab, chromedp.Navigate("https://go.dev")); err != nil {
		log.Print(err)
		return
	}
	fmt.Println(chromedp.Run(tab, chromedp.Title()))
}

// A model would read the outline, and choose the references.
func ExampleBrowser_Snapshot() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	browser := &chrome.Browser{Agent: hermit.Agent{Root: "/srv/agents", Name: "scout"}}
	if _, err := browser.Open(ctx, "http://127.0.0.1:3000/login"); err != nil {
		log.Print(err)
		return
	}
	fmt.Println(browser.Snapshot(ctx))
	// page "Sign in" http://127.0.0.1:3000/login
	//   textbox "User" @e1
	//   button "Sign in" @e2

	if _, err := browser.Type(ctx, "@e1", "ann"); err != nil {
		log.Print(err)
		return
	}
	page, err := browser.Click(ctx, "@e2")
	if dialog, ok := errors.AsType[*chrome.DialogError](err); ok {
		fmt.Println("the page asks:", dialog.Message)
		page, err = browser.Accept(ctx, "")
	}
	fmt.Println(page.Title, page.Downloads, err)
}
