// Package answer gets a Go value from an agent, the same way on every host.
//
// The prompt is given the JSON Schema of the value's type. The reply is checked
// here, and a model that got it wrong is told why and asked again.
//
// The schema follows the type as encoding/json does. A field is required unless
// it has omitempty or omitzero, no other field is allowed, and a jsonschema tag
// describes a field to the model. A type may also be an [Enum] or a [Checker].
// It may not contain itself. A pointer or a slice may be null, at the top too, so
// ask for a T and not a *T unless nil is an answer.
//
// A reply is JSON alone, or has exactly one fenced block of JSON. Integers keep
// all their digits, and in an interface value a number is a json.Number.
package answer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const defaultTries = 3

// An Enum is a string type that has only some values, wherever it is in an answer.
type Enum interface {
	// Enum lists them. It is called on the zero value.
	Enum() []string
}

// A Checker is an answer with rules that a schema cannot state. Only the whole
// answer is asked, not its parts.
type Checker interface {
	// Check is called once the schema is met. Its error's text goes to the model.
	Check() error
}

// An Error says that no reply was a valid answer.
type Error struct {
	// Tries counts the replies, and Text is the last.
	Tries int
	Text  string
	// Cause is what was wrong with Text.
	Cause error
}

func (e *Error) Error() string {
	if e.Tries == 1 {
		return fmt.Sprintf("the reply is no valid answer: %v", e.Cause)
	}
	return fmt.Sprintf("none of %d replies is a valid answer; the last: %v", e.Tries, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// Get gives s the prompt, and returns the agent's answer as a T. After an invalid
// reply it asks again in the same conversation, at most twice, and then returns
// an [*Error]. A turn that fails is not tried again, and its error is returned.
//
// The Result is the last turn's, with the usage, warnings and images of all.
// p.OnEvent gets the events of every turn, so that the work can be streamed.
func Get[T any](ctx context.Context, s hermit.Session, p hermit.Prompt) (T, hermit.Result, error) {
	return Form[T]{}.Get(ctx, s, p)
}

// A Form is a way to ask for a T. The zero value is that of [Get].
type Form[T any] struct {
	// Tries is the most turns that are taken. The default is 3.
	Tries int
	// Check, if set, follows T's own [Checker], for rules that depend on the
	// question. Its error's text goes to the model.
	Check func(T) error
	// IgnoreUnknown drops the fields that T does not have, in place of refusing them.
	IgnoreUnknown bool
}

// Get is the function [Get] with f's settings.
func (f Form[T]) Get(ctx context.Context, s hermit.Session, p hermit.Prompt) (T, hermit.Result, error) {
	var none T
	var total hermit.Result
	schema, err := schemaFor(reflect.TypeFor[T]())
	switch {
	case err != nil:
		return none, total, err
	case p.Compact:
		return none, total, errors.New("a prompt with Compact has no answer")
	case f.Tries < 0:
		return none, total, fmt.Errorf("an answer cannot be had in %d tries", f.Tries)
	case f.Tries == 0:
		f.Tries = defaultTries
	}
	p.Text += "\n\nWhen you have finished, give your answer as your last message. " + schema.demand()
	for try := 1; ; try++ {
		result, err := s.Turn(ctx, p)
		total = sum(total, result)
		if err != nil {
			return none, total, err
		}
		value, err := f.read(schema, result.Text)
		if err == nil {
			return value, total, nil
		}
		if try == f.Tries {
			return none, total, &Error{Tries: try, Text: result.Text, Cause: err}
		}
		p = hermit.Prompt{Text: correction(schema, err), Await: p.Await, Scheduled: p.Scheduled, Asker: p.Asker, OnEvent: p.OnEvent}
	}
}

// Schema returns the JSON Schema that a T is checked against.
func (Form[T]) Schema() (json.RawMessage, error) {
	schema, err := schemaFor(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return json.RawMessage(schema.text), nil
}

// Parse reads a reply that is at hand, by the rules of Get. If that is no valid
// answer, the error is an [*Error].
func (f Form[T]) Parse(reply string) (T, error) {
	var none T
	schema, err := schemaFor(reflect.TypeFor[T]())
	if err != nil {
		return none, err
	}
	value, err := f.read(schema, reply)
	if err != nil {
		return none, &Error{Tries: 1, Text: reply, Cause: err}
	}
	return value, nil
}

func (f Form[T]) read(schema *schema, reply string) (value T, err error) {
	data, err := findJSON(reply)
	if err != nil {
		return value, err
	}
	if f.IgnoreUnknown {
		data, err = schema.withoutUnknown(data)
		if err != nil {
			return value, err
		}
	}
	if err := schema.validate(data); err != nil {
		return value, err
	}
	if err := newDecoder(data).Decode(&value); err != nil {
		return value, err
	}
	if checker, ok := checkerOf(&value); ok {
		err = checker.Check()
	}
	if err == nil && f.Check != nil {
		err = f.Check(value)
	}
	return value, err
}

// checkerOf follows pointers to a Checker. A nil one has nothing to check.
func checkerOf[T any](value *T) (Checker, bool) {
	for v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && !v.IsNil(); v = v.Elem() {
		if checker, ok := reflect.TypeAssert[Checker](v); ok {
			return checker, true
		}
	}
	return nil, false
}

// correction repeats the schema, since the conversation may have been compacted.
func correction(schema *schema, cause error) string {
	const half = 1000 // a cause may quote the whole reply, with the rule at either end
	why := cause.Error()
	if len(why) > 2*half {
		why = strings.ToValidUTF8(why[:half]+"…"+why[len(why)-half:], "")
	}
	return "Your answer could not be used: " + why +
		"\n\nDo not redo your work: it stands. Only give the answer again, corrected. " + schema.demand()
}

func sum(earlier, last hermit.Result) hermit.Result {
	if last.Session == "" {
		last.Session = earlier.Session
	}
	if earlier.ByModel != nil || last.ByModel != nil {
		countOf(last).Plus(countOf(earlier)).Fill(&last, last.Model)
	} else {
		last.Usage = earlier.Usage.Add(last.Usage)
	}
	last.Warnings = slices.Concat(earlier.Warnings, last.Warnings)
	last.Images = slices.Concat(earlier.Images, last.Images)
	return last
}

func countOf(r hermit.Result) session.Count {
	if len(r.ByModel) == 0 {
		return session.Count{r.Model: r.Usage}
	}
	count := session.Count{}
	for _, part := range r.ByModel {
		count[part.Model] = part.Usage
	}
	return count
}
