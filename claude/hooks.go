package claude

// A Trigger is an event on which Claude Code runs a hook.
type Trigger struct {
	// Event is the CLI's name for it, such as "PreToolUse".
	Event string
	// Matcher narrows the event to some tools. Empty matches all.
	Matcher string
}

// HookNames lists the hooks of package hook.
func HookNames() []string {
	return []string{
		"block-ask", "comment-guard", "image-guard", "keep-going", "notify",
		"path-guard", "reply-check", "role-guard", "state", "strip-markdown",
	}
}

// HookTriggers says when the named hook must run. It is nil for an unknown name.
func HookTriggers(name string) []Trigger {
	const telegram = "mcp__plugin_telegram_telegram__"
	switch name {
	case "block-ask":
		return []Trigger{{"PreToolUse", "AskUserQuestion"}}
	case "comment-guard":
		return []Trigger{{"PreToolUse", "Edit|Write|Bash"}, {"PostToolUse", "Bash"}, {"PostToolUseFailure", "Bash"}}
	case "image-guard":
		return []Trigger{{"PreToolUse", "Read"}}
	case "keep-going":
		return []Trigger{{Event: "SessionStart"}, {Event: "Stop"}}
	case "notify":
		return []Trigger{{Event: "PermissionRequest"}}
	case "path-guard":
		return []Trigger{{"PreToolUse", "Read|Edit|Write|Glob|Grep"}}
	case "reply-check":
		return []Trigger{{Event: "Stop"}}
	case "role-guard":
		return []Trigger{{"PreToolUse", "Bash|Monitor|Edit|Write|NotebookEdit|Agent|Task"}}
	case "state":
		return []Trigger{
			{Event: "SessionStart"}, {Event: "UserPromptSubmit"}, {Event: "PreToolUse"}, {Event: "PostToolUse"},
			{Event: "PostToolUseFailure"}, {Event: "PermissionRequest"}, {Event: "Notification"},
			{Event: "Stop"}, {Event: "StopFailure"}, {Event: "SessionEnd"},
		}
	case "strip-markdown":
		return []Trigger{{"PreToolUse", telegram + "reply|" + telegram + "edit_message"}}
	}
	return nil
}
