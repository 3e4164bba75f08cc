package schedule

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
)

const (
	maxButtons    = 20
	maxButtonData = 64
	// terminals is the Chat.Channel of the fleet's socket.
	terminals = "local"

	remindUsage = "Say when and what, as in `/remind 20m oven`, `/remind 19:55 call home` or `/remind tomorrow 9am bins`. /cron lists what is set."
)

func (s *fleetScheduler) commands() []bridge.Command {
	return []bridge.Command{
		{Name: "remind", Help: "Set a reminder, as in /remind 20m oven", Reply: s.remindCommand},
		{Name: "cron", Help: "List the scheduled tasks and reminders, and remove them", Reply: s.cronCommand},
	}
}

func (s *fleetScheduler) remindCommand(_ context.Context, b *bridge.Bridge, m hermit.Message, args string) (hermit.Reply, error) {
	if args == "" {
		return hermit.Reply{Text: remindUsage}, nil
	}
	// A message that waited for the fleet counts from when it was written.
	from := time.Now()
	if !m.Time.IsZero() && from.Sub(m.Time) > time.Minute {
		from = m.Time.Local()
	}
	r, err := ParseReminder(args, from)
	if err != nil {
		return hermit.Reply{}, err
	}
	r.Chat = m.Chat
	if r, err = Remind(b.Agent, r); err != nil {
		return hermit.Reply{}, err
	}
	s.Reload()
	return hermit.Reply{Text: r.Confirmation(), Buttons: button("Cancel it", "rm", r.Name), Quiet: true}, nil
}

func (s *fleetScheduler) cronCommand(_ context.Context, b *bridge.Bridge, m hermit.Message, args string) (hermit.Reply, error) {
	verb, name := cutWord(args)
	name = strings.Trim(name, " \t\n`")
	switch verb = strings.ToLower(verb); {
	case verb == "" || verb == "list":
		return s.listing(b.Agent, m.Chat), nil
	case verb == "show" && name != "":
		return showTask(b.Agent, name)
	case (verb == "rm" || verb == "remove") && name != "":
		return removeNamed(b.Agent, name)
	}
	return hermit.Reply{Text: "/cron lists the tasks and reminders, `/cron show NAME` shows a task, and `/cron rm NAME` removes either. To add a task, ask the agent."}, nil
}

// listing leaves out the reminders of other chats, which other people may read.
func (s *fleetScheduler) listing(a hermit.Agent, chat hermit.Chat) hermit.Reply {
	tasks, errTasks := List(a)
	reminders, errReminders := Reminders(a)
	home, _ := s.fleet.Home(a.Name)
	var reply hermit.Reply
	var lines []string
	for _, e := range Pending(tasks) {
		lines = append(lines, "- "+taskLine(e))
		reply.Buttons = append(reply.Buttons, button("Show "+e.Name, "show", e.Name)...)
	}
	elsewhere := 0
	for _, r := range reminders {
		goesHome := r.Chat == hermit.Chat{} || r.Chat.Channel == terminals
		if r.Chat != chat && chat.Channel != terminals && (!goesHome || chat != home) {
			elsewhere++
			continue
		}
		lines = append(lines, fmt.Sprintf("- ⏰ %s %s (%s)", code(shorten(r.Text, 60)), describeTime(r.Due.Local(), time.Now()), code(r.Name)))
		reply.Buttons = append(reply.Buttons, button("Cancel "+shorten(r.Text, 30), "rm", r.Name)...)
	}
	reply.Text = strings.Join(lines, "\n")
	switch {
	case lines == nil:
		reply.Text = "Nothing is scheduled here. Set a reminder with /remind, or ask the agent for a task."
	case len(lines) > min(len(reply.Buttons), maxButtons):
		reply.Text += "\n\nRemove any with `/cron rm NAME`."
	}
	if elsewhere > 0 {
		reply.Text += fmt.Sprintf("\n\nReminders in other chats: %d.", elsewhere)
	}
	if err := errors.Join(errTasks, errReminders); err != nil {
		reply.Text += "\n\n⚠️ " + code(shorten(err.Error(), 500))
	}
	reply.Buttons = reply.Buttons[:min(len(reply.Buttons), maxButtons)]
	return reply
}

func taskLine(e Entry) string {
	line := code(e.Name)
	if e.Schedule != "" {
		line += ": " + code(e.Schedule)
	}
	if !e.Next.IsZero() {
		line += ", next " + describeTime(e.Next.Local(), time.Now())
	}
	if e.Check != "" && e.Problem == "" {
		line += " if its check passes"
	}
	switch {
	case e.Problem != "":
		line += ". ⚠️ Not run: " + code(shorten(e.Problem, 200))
	case e.Running:
		line += ". Running now"
	case e.Failure != "":
		line += ". ⚠️ The last run failed: " + code(shorten(e.Failure, 200))
	}
	return line
}

func showTask(a hermit.Agent, name string) (hermit.Reply, error) {
	source, err := taskSource(a, name)
	if err != nil {
		return hermit.Reply{}, err
	}
	return hermit.Reply{Text: code(name) + "\n\n" + source, Buttons: button("Remove it", "rm", name)}, nil
}

// removeNamed answers with a task's file, so that a slip of the thumb loses no word.
func removeNamed(a hermit.Agent, name string) (hermit.Reply, error) {
	err := CancelReminder(a, name)
	if !errors.Is(err, fs.ErrNotExist) {
		return hermit.Reply{Text: "The reminder is cancelled.", Quiet: true}, err
	}
	source, err := taskSource(a, name)
	if err != nil && strings.HasPrefix(name, reminderPrefix) {
		return hermit.Reply{Text: "That reminder has been sent or cancelled already.", Quiet: true}, nil
	}
	if err == nil {
		err = Remove(a, name)
	}
	return hermit.Reply{Text: code(name) + " is removed. It was:\n\n" + source, Quiet: true}, err
}

// taskSource returns a task's file as a block of Markdown.
func taskSource(a hermit.Agent, name string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	data, err := a.ReadFile(taskFile(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s has no task %q: /cron lists them", a.Name, name)
	}
	text := decode(data)
	marks := fence(text, 3)
	return marks + "\n" + text + "\n" + marks, err
}

// button returns no button for a name that does not fit in one.
func button(label, verb, name string) []hermit.Button {
	data := "/cron " + verb + " " + name
	if len(data) > maxButtonData {
		return nil
	}
	return []hermit.Button{{Label: label, Data: data}}
}

// code makes a line a code span, in which nothing is markup.
func code(line string) string {
	marks := fence(line, 1)
	if len(marks) > 1 {
		line = " " + line + " "
	}
	return marks + line + marks
}

// fence returns a run of backticks that is longer than any in text.
func fence(text string, least int) string {
	runs := strings.FieldsFunc(text, func(c rune) bool { return c != '`' })
	if len(runs) > 0 {
		least = max(least, len(slices.Max(runs))+1)
	}
	return strings.Repeat("`", least)
}
