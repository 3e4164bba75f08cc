package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// An object is a JSON object that keeps its members' order and spelling, which a map does not.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

func (o *object) UnmarshalJSON(data []byte) error {
	*o = nil
	dec := json.NewDecoder(bytes.NewReader(data))
	switch open, _ := dec.Token(); open {
	case nil:
		return nil
	case json.Delim('{'):
	default:
		return errors.New("not a JSON object")
	}
	for dec.More() {
		token, _ := dec.Token() // json.Unmarshal has checked the syntax
		name, _ := token.(string)
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return err
		}
		o.setRaw(name, value) // of two with one name, Claude Code too takes the last
	}
	return nil
}

func (o object) MarshalJSON() ([]byte, error) {
	parts := make([][]byte, len(o))
	for i, m := range o {
		parts[i] = slices.Concat(encode(m.name), []byte(":"), m.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}")), nil
}

// encode leaves the && and > of the user's commands legible.
func encode[T any](v T) json.RawMessage {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // our own types, and JSON that was valid, cannot fail
	return bytes.TrimSpace(b.Bytes())
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o *object) setRaw(name string, value json.RawMessage) {
	if i := o.index(name); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{name, value})
	}
}

func (o *object) delete(name string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return m.name == name })
}

// get returns the zero value for a member that is absent.
func get[T any](o object, name string) (v T, err error) {
	if i := o.index(name); i >= 0 {
		err = json.Unmarshal(o[i].value, &v)
	}
	return v, err
}

// set stores a list or an object, or deletes the member if that is empty.
func set[S ~[]E, E any](o *object, name string, value S) {
	if len(value) == 0 {
		o.delete(name)
	} else {
		o.setRaw(name, encode(value))
	}
}
