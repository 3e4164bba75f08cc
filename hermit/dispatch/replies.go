package dispatch

import "strings"

// A notice that takes a reply ends with the command that the reply stands for. So
// nothing is stored, and a reply goes where the person read that it would.

const orSend = ", or send "

// invitation is that last line. args names a run or a worker, and one rest of it.
func invitation(how, command, args string) string {
	return "To answer, reply to this message" + how + orSend + "`/" + command + " " + args + " TEXT`"
}

// claimFor returns the Claim of a command, which finds the args of an invitation.
func claimFor(command string) func(string) string {
	return func(quoted string) string {
		quoted = strings.TrimSpace(quoted)
		line := strings.ReplaceAll(quoted[strings.LastIndex(quoted, "\n")+1:], "`", "")
		start, args, _ := strings.Cut(line, orSend+"/"+command+" ")
		args, whole := strings.CutSuffix(args, " TEXT")
		if !whole || !strings.HasPrefix(start, "To answer, reply to this message") || !strings.Contains(args, "#") {
			return ""
		}
		return args
	}
}
