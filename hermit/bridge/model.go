package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
)

const modelFile = "model.json"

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
	describe := func() string {
		if model := ReadModel(b.Agent, b.Model); model != "" {
			return code(model)
		}
		return "the CLI's default"
	}
	switch {
	case name == "":
		return "The model is " + describe() + ". Change it with /model NAME.", nil
	case name == "default":
		name = ""
	case name[0] == '-' || len(name) > 200 || strings.ContainsFunc(name, func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsPrint(c) }):
		return "", errors.New("that is no model's name: give one word, as the CLI's --model takes it")
	}
	data, _ := json.Marshal(modelChoice{name, b.Model}) // strings cannot fail
	if err := hermit.WriteFile(b.agent().Private(modelFile), data); err != nil {
		return "", err
	}
	return "From the next turn the model is " + describe() + ".", nil
}
