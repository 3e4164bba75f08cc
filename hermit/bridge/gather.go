package bridge

import (
	"errors"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// gatherPoll is how often a message that takes no turn looks for its last part.
const gatherPoll = 50 * time.Millisecond

// gather stores a message that takes no turn, and gives it to use with its parts.
// Until then it is on disk as a prompt, and no turn begins. use gets nil if the
// message was withdrawn, or has to stay a prompt.
func (in *intake) gather(r run, rec *record, as kind, use func(*record)) error {
	b := in.b
	if err := b.store.try(rec); err != nil {
		return err
	}
	reopen := b.queue.shut()
	rec.Kind = as
	rec.told = toldToWait
	b.queue.add(rec)
	r.work.start(func() {
		whole, wait := b.queue.whole(rec)
		for wait > 0 && r.work.sleep(min(wait, gatherPoll), nil) {
			whole, wait = b.queue.whole(rec)
		}
		if wait > 0 && b.queue.takeLast(func(other *record) bool { return other == rec }) != nil {
			in.putBack(rec) // the run has ended
		}
		if whole.head != nil && b.store.merge(rec, whole.parts) != nil {
			in.putBack(rec, whole.parts...)
			whole.head = nil
		}
		use(whole.head)
		reopen()
		b.advance()
	})
	return nil
}

// putBack makes an ordinary message of one that was gathered.
func (in *intake) putBack(rec *record, parts ...*record) {
	rec.Kind = prompt
	rec.told = ""
	rec.Steers = in.b.queue.steerable(rec.Message)
	in.b.queue.add(append(parts, rec)...)
	in.planQueuedNotice()
}

// acceptLongCommand obeys a command whose words may go on in further parts.
func (in *intake) acceptLongCommand(r run, rec *record) error {
	return in.gather(r, rec, command, func(rec *record) {
		switch {
		case rec == nil:
		case rec.Kind != command: // it was edited
			in.putBack(rec)
		default:
			rec.State = started
			_ = in.b.store.save(rec) // retried
			in.b.commands.obey(r, rec)
		}
	})
}

// acceptLongAnswer gives q an answer that has parts, files or marks. q takes no
// other words meanwhile. If it closes first, the message is an ordinary one.
func (in *intake) acceptLongAnswer(r run, rec *record, q *question) error {
	b := in.b
	release := b.questions.reserve(q)
	err := in.gather(r, rec, prompt, func(rec *record) {
		defer release()
		if rec == nil {
			return
		}
		answer, err := inputOf(r.work.ctx, b, rec)
		switch {
		case err != nil && r.work.live() && !errors.As(err, new(*hermit.HoldError)):
			b.outbox.answer(rec, rec.reply(hermit.Failure, sentences(sentence(err), "The question is still open.")))
		case err != nil || !b.questions.answer(q, answer, rec.Message.Asker()):
			in.putBack(rec)
		default:
			b.outbox.answer(rec, rec.quietAnswer(join(append(answer.takeNotices(), q.receipt(hermit.Choice{}))...)))
		}
	})
	if err != nil {
		release()
	}
	return err
}
