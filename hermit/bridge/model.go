package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	modelFile = "model.json"
	// modelPatience is how long a CLI has to say which models there are.
	modelPatience = 15 * time.Second
	maxModels     = 12
	maxButtonData = 64
)

// A modelChoice lasts while the setting that it overrides stays the same.
type modelChoice struct {
	Model   string `json:"model"`
	Setting string `json:"setting"`
}

// ReadModel returns the model that a Bridge whose Model is setting would use for
// the agent: the one chosen with /model, if there is one.
func ReadModel(a hermit.Agent, setting string) string {
	var c modelChoice
	if data, err := os.ReadFile(a.Private(modelFile)); err != nil || json.Unmarshal(data, &c) != nil || c.Setting != setting {
		return setting
	}
	return cmp.Or(c.Model, setting)
}

func cmdModel(o *order) (string, error) {
	b, name := o.b, o.args
	var doubt string
	switch {
	case name == "":
		return sentences("The model is "+describeModel(b)+".", offerModels(o)), nil
	case name == "default":
		name = ""
	case name[0] == '-' || len(name) > 200 || strings.ContainsFunc(name, func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsPrint(c) }):
		return "", errors.New("that is no model's name: give one word, as the CLI's --model takes it")
	default:
		err := withModels(o, func(ctx context.Context, host hermit.ModelLister) error { return host.CheckModel(ctx, name) })
		if errors.Is(err, hermit.ErrUnknownModel) {
			return "", fmt.Errorf("there is no model %s, so it stays %s. %s", code(name), describeModel(b), offerModels(o))
		}
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			b.warn("check a model", err)
			doubt = "The name could not be checked."
		}
	}
	data, _ := json.Marshal(modelChoice{name, b.Model}) // strings cannot fail
	if err := hermit.WriteFile(b.agent().Private(modelFile), data); err != nil {
		return "", err
	}
	return join(sentences("From the next turn the model is "+describeModel(b)+".", doubt), stillHeld(b)), nil
}

func describeModel(b *Bridge) string {
	if model := ReadModel(b.Agent, b.Model); model != "" {
		return code(model)
	}
	return "the CLI's default"
}

// offerModels says how to choose a model, and gives the order a button for each.
func offerModels(o *order) string {
	var names []string
	err := withModels(o, func(ctx context.Context, host hermit.ModelLister) (err error) {
		names, err = host.Models(ctx)
		return err
	})
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		o.b.warn("list the models", err)
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "default" || len(modelButton+name) > maxButtonData })
	if len(names) == 0 {
		return "Change it with /model NAME."
	}
	names = append(names[:min(len(names), maxModels)], "default")
	if o.m.Chat.Channel == localChannel { // where a typed number would tap a button
		return "Change it with /model NAME. The CLI offers " + plain(strings.Join(names, ", ")) + "."
	}
	for _, name := range names {
		o.buttons = append(o.buttons, hermit.Button{Label: name, Data: modelButton + name})
	}
	return "Tap another, or send /model NAME."
}

// withModels asks the open session if that is idle, and otherwise one beside it.
func withModels(o *order, ask func(context.Context, hermit.ModelLister) error) error {
	ctx, cancel := context.WithTimeout(o.ctx, modelPatience)
	defer cancel()
	s, leave := o.b.conversation.borrowIdle()
	defer leave()
	if s == nil {
		spec := o.b.spec()
		spec.Aside = true
		spec.Model = "" // the chosen one may be the trouble
		var err error
		s, err = o.b.Host.Open(ctx, spec)
		if err != nil {
			return err
		}
		defer func() { o.b.warn("close a session", s.Close()) }()
	}
	host, ok := session.As[hermit.ModelLister](s)
	if !ok {
		return errors.ErrUnsupported
	}
	return ask(ctx, host)
}
