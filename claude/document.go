package claude

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const bom = "\ufeff"

// A document is a JSON object that is edited in place, so that each byte which
// an edit does not concern stays as its owner wrote it. The zero value is
// empty. After an error, which stays in err, edits do nothing.
type document struct {
	data []byte
	err  error
}

func parseDocument(data []byte) document {
	if len(bytes.TrimSpace(data)) == 0 {
		return document{}
	}
	var object map[string]json.RawMessage
	err := json.Unmarshal(data, &object)
	if err == nil && object == nil {
		err = errors.New("null is not an object")
	}
	return document{data, err}
}

// A member is a key of an object, and where its value is.
type member struct {
	key        string
	start, end int
}

func members(object []byte) ([]member, error) {
	in := json.NewDecoder(bytes.NewReader(object))
	if open, err := in.Token(); err != nil || open != json.Delim('{') {
		return nil, errors.New("not an object")
	}
	var all []member
	for in.More() {
		token, err := in.Token()
		if err != nil {
			return nil, err
		}
		var value json.RawMessage
		if err := in.Decode(&value); err != nil {
			return nil, err
		}
		key, _ := token.(string)
		end := int(in.InputOffset())
		all = append(all, member{key, end - len(value), end})
	}
	return all, nil
}

// get returns the value at path, or nil.
func (d *document) get(path ...string) json.RawMessage {
	value := d.data
	for _, key := range path {
		var object map[string]json.RawMessage
		_ = json.Unmarshal(value, &object) // what is no object has no members
		value = object[key]
	}
	return value
}

func (d *document) isTrue(path ...string) bool { return string(d.get(path...)) == "true" }

// set puts a value at path, making the objects on the way.
func (d *document) set(value any, path ...string) {
	if d.err != nil {
		return
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		encoded, err = splice(d.data, path, encoded)
	}
	if err != nil {
		d.err = fmt.Errorf("set %s: %w", strings.Join(path, "."), err)
		return
	}
	d.data = encoded
}

func splice(object []byte, path []string, value []byte) ([]byte, error) {
	if len(path) == 0 {
		return value, nil
	}
	if len(object) == 0 || string(object) == "null" {
		object = []byte("{}")
	}
	all, err := members(object)
	if err != nil {
		return nil, err
	}
	for _, m := range slices.Backward(all) { // of two equal keys the last counts
		if m.key == path[0] {
			inner, err := splice(object[m.start:m.end], path[1:], value)
			return slices.Concat(object[:m.start], inner, object[m.end:]), err
		}
	}
	inner, err := splice(nil, path[1:], value)
	key, _ := json.Marshal(path[0])
	at, comma := bytes.IndexByte(object, '{')+1, ""
	if len(all) > 0 {
		at, comma = all[len(all)-1].end, ","
	}
	return slices.Concat(object[:at], []byte(comma), key, []byte(":"), inner, object[at:]), err
}

// extend appends the elements of a slice to the list at path.
func (d *document) extend(slice any, path ...string) {
	var old, more []json.RawMessage
	encoded, err := json.Marshal(slice)
	if err == nil {
		err = json.Unmarshal(encoded, &more)
	}
	if list := d.get(path...); err == nil && list != nil && json.Unmarshal(list, &old) != nil {
		err = fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	if err != nil {
		d.err = err
	} else if len(more) > 0 {
		d.set(append(old, more...), path...)
	}
}

// merge adds other as the CLI adds one settings file to another: objects are
// merged, lists joined, and other values replaced.
func (d *document) merge(other document) {
	if other.err != nil {
		d.err = other.err
	} else if len(other.data) > 0 {
		d.mergeAt(bytes.TrimSpace(other.data), nil)
	}
}

func (d *document) mergeAt(value json.RawMessage, path []string) {
	switch {
	case value[0] == '[' && d.get(path...) != nil:
		d.extend(value, path...)
	case value[0] == '{' && d.get(path...) != nil:
		all, _ := members(value) // parseDocument has checked it
		for _, m := range all {
			d.mergeAt(value[m.start:m.end], append(path[:len(path):len(path)], m.key))
		}
	default:
		d.set(value, path...)
	}
}
