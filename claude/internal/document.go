// Package internal holds what claude and its subpackages share and do not promise.
package internal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errNoObject = errors.New("not a JSON object")

// A Document is a JSON object that is edited in place, so that each byte which
// an edit does not concern stays as its owner wrote it. The zero value is
// empty. After an error, which stays in Err, edits do nothing.
type Document struct {
	Data []byte
	Err  error
}

// ParseDocument takes white space alone for an empty document.
func ParseDocument(data []byte) Document {
	if len(bytes.TrimSpace(data)) == 0 {
		return Document{}
	}
	var object map[string]json.RawMessage
	err := json.Unmarshal(data, &object)
	if err == nil && object == nil || errors.As(err, new(*json.UnmarshalTypeError)) {
		err = errNoObject
	}
	return Document{data, err}
}

// A member is a key of an object, and where its value is.
type member struct {
	key        string
	start, end int
}

func members(object []byte) ([]member, error) {
	in := json.NewDecoder(bytes.NewReader(object))
	if open, err := in.Token(); err != nil || open != json.Delim('{') {
		return nil, errNoObject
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

// Keys lists the keys of the object at path, in their order.
func (d *Document) Keys(path ...string) []string {
	all, _ := members(d.Get(path...)) // what is no object has no members
	var keys []string
	for _, m := range all {
		keys = append(keys, m.key)
	}
	return keys
}

// Get returns the value at path, or nil.
func (d *Document) Get(path ...string) json.RawMessage {
	value := d.Data
	for _, key := range path {
		var object map[string]json.RawMessage
		_ = json.Unmarshal(value, &object) // what is no object has no members
		value = object[key]
	}
	return value
}

// IsTrue reports whether the value at path is true.
func (d *Document) IsTrue(path ...string) bool { return string(d.Get(path...)) == "true" }

// Set puts a value at path, making the objects on the way.
func (d *Document) Set(value any, path ...string) {
	if d.Err != nil {
		return
	}
	encoded, err := encode(value)
	if err == nil {
		encoded, err = splice(d.Data, path, encoded)
	}
	if err != nil {
		d.Err = fmt.Errorf("set %s: %w", strings.Join(path, "."), err)
		return
	}
	d.Data = encoded
}

// encode leaves the && and > of the user's commands legible.
func encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// Delete takes key out of the object at path, if it is there.
func (d *Document) Delete(key string, path ...string) {
	for d.Err == nil {
		object := d.Get(path...)
		all, _ := members(object) // what is no object has no members
		i := slices.IndexFunc(all, func(m member) bool { return m.key == key })
		if i < 0 {
			return
		}
		// One comma goes with it: that before it, or else that after it.
		from := bytes.IndexByte(object, '{') + 1
		to := all[i].end
		if i > 0 {
			from = all[i-1].end
		} else if len(all) > 1 {
			to += bytes.IndexByte(object[to:], ',') + 1
		}
		d.Data, d.Err = splice(d.Data, path, slices.Concat(object[:from], object[to:]))
	}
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
	key, _ := encode(path[0])
	at, comma := bytes.IndexByte(object, '{')+1, ""
	if len(all) > 0 {
		at, comma = all[len(all)-1].end, ","
	}
	return slices.Concat(object[:at], []byte(comma), key, []byte(":"), inner, object[at:]), err
}

// Extend appends the elements of a slice to the list at path.
func (d *Document) Extend(slice any, path ...string) {
	var old, more []json.RawMessage
	encoded, err := encode(slice)
	if err == nil {
		err = json.Unmarshal(encoded, &more)
	}
	if list := d.Get(path...); err == nil && list != nil && json.Unmarshal(list, &old) != nil {
		err = fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	if err != nil {
		d.Err = err
	} else if len(more) > 0 {
		d.Set(append(old, more...), path...)
	}
}

// Merge adds other as the CLI adds one settings file to another: objects are
// merged, lists joined, and other values replaced.
func (d *Document) Merge(other Document) {
	if other.Err != nil {
		d.Err = other.Err
	} else if len(other.Data) > 0 {
		d.mergeAt(bytes.TrimSpace(other.Data), nil)
	}
}

func (d *Document) mergeAt(value json.RawMessage, path []string) {
	switch {
	case value[0] == '[' && d.Get(path...) != nil:
		d.Extend(value, path...)
	case value[0] == '{' && d.Get(path...) != nil:
		all, _ := members(value) // ParseDocument has checked it
		for _, m := range all {
			d.mergeAt(value[m.start:m.end], append(path[:len(path):len(path)], m.key))
		}
	default:
		d.Set(value, path...)
	}
}
