package hook_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/claude/hook"
)

// A hook of one's own. A real main passes os.Stdin.
func Example() {
	h := hook.Hook{Handle: func(_ context.Context, in *hook.Input) (hook.Output, error) {
		args, err := in.Args()
		if filepath.Base(args.FilePath) == ".env" {
			return hook.Output{Block: "Ask for the value that you need."}, nil
		}
		return hook.Output{}, err
	}}
	payload := `{"hook_event_name":"PreToolUse","tool_name":"Read","tool_input":{"file_path":"/app/.env"}}`
	if err := h.Run(context.Background(), strings.NewReader(payload), os.Stdout); err != nil {
		log.Print(err) // and exit 0
	}
	// Output:
	// {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"Ask for the value that you need."}}
}

func ExampleNamed() {
	guard, err := hook.Named("role-guard", "impl")
	if err != nil {
		log.Fatal(err)
	}
	for _, command := range []string{`git commit -m 'fix push'`, `sh -c 'git -C app push'`} {
		in := hook.Input{Event: hook.PreToolUse, Tool: "Bash", ToolInput: fmt.Appendf(nil, `{"command":%q}`, command)}
		out, err := guard.Handle(context.Background(), &in)
		fmt.Println(command, "denied:", err != nil || out.Block != "")
	}
	// Output:
	// git commit -m 'fix push' denied: false
	// sh -c 'git -C app push' denied: true
}

func ExampleSettings() {
	dir, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	settings := hook.Settings{Path: filepath.Join(dir, ".claude", "settings.json"), Command: []string{"hermitctl", "hook"}}
	fmt.Println(settings.Install("path-guard", "notify=unfocused"))
	fmt.Println(settings.Install("path-guard"))
	fmt.Println(settings.Uninstall("path-guard", "notify"))
	// Output:
	// true <nil>
	// false <nil>
	// true <nil>
}
