package codex

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// checkArgs refuses a flag that some way of running Codex would not take, and a
// setting that bears on the role. It repeats no value, which may be a secret.
func checkArgs(args []string, role hermit.Role) error {
	for i := 0; i < len(args); i++ {
		flag, value, joined := splitFlag(args[i])
		switch {
		case flag == "--strict-config" && !joined:
			continue
		case !strings.HasPrefix(flag, "-"):
			return fmt.Errorf("codex.Host.Args[%d] is neither a flag nor the value of one", i)
		case !slices.Contains([]string{"-c", "--config", "--enable", "--disable"}, flag):
			return fmt.Errorf("codex.Host.Args has %s, but takes only what exec, the app server and the terminal all do, "+
				"which is -c, --enable, --disable and --strict-config: %w", flag, errors.ErrUnsupported)
		case !joined && (i+1 == len(args) || strings.HasPrefix(args[i+1], "-")):
			return fmt.Errorf("codex.Host.Args has %s with no value", flag)
		case !joined:
			i++
			value = args[i]
		}
		key, _, assigns := strings.Cut(value, "=")
		if flag == "--enable" || flag == "--disable" {
			key = "features." + key
		} else if !assigns {
			return fmt.Errorf("codex.Host.Args has %s with no key=value after it", flag)
		}
		if err := checkSetting(strings.TrimSpace(key), role); err != nil {
			return err
		}
	}
	return nil
}

// splitFlag reads --flag=value, -fvalue and -f=value.
func splitFlag(arg string) (flag, value string, joined bool) {
	if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
		return arg[:2], strings.TrimPrefix(arg[2:], "="), true
	}
	return strings.Cut(arg, "=")
}

func checkSetting(key string, role hermit.Role) error {
	table, name, _ := strings.Cut(key, ".")
	if table != "features" {
		name = table
	}
	has := func(word string) bool { return strings.Contains(name, word) }
	// Words, since Codex keeps adding settings of these kinds.
	rights := slices.ContainsFunc([]string{"sandbox", "landlock", "approval", "permission"}, has)
	waysOut := slices.Contains([]string{"features", "agents", "mcp_servers", "hooks", "projects", "profile", "profiles"}, table) &&
		(table != "features" || name == "" || has("multi_agent") || has("collab"))
	switch {
	case key == "developer_instructions":
		return fmt.Errorf("codex.Host.Args sets %s, which a role's wording would replace, so use Spec.Instructions: %w", key, errors.ErrUnsupported)
	case rights, waysOut && role != hermit.FullAccess:
		return fmt.Errorf("codex.Host.Args sets %s, which could change what the role allows: %w", key, errors.ErrUnsupported)
	}
	return nil
}
