package tool

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// An input is the schema of a tool's arguments.
type input struct{ schema *jsonschema.Resolved }

func inputOf(t reflect.Type) (input, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	own := ownSchemas{}
	if err := own.collect(t, map[reflect.Type]bool{}); err != nil {
		return input{}, fmt.Errorf("its input has no schema: %w", err)
	}
	delete(own, t) // the model needs the fields, even if the struct decodes itself
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: own})
	if err != nil {
		return input{}, fmt.Errorf("its input has no schema: %w", err)
	}
	if schema.Type != "object" {
		return input{}, fmt.Errorf("its input must be a struct, and is %s", t)
	}
	if schema.Properties == nil { // some providers refuse a tool without them
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	resolved, err := schema.Resolve(nil)
	return input{resolved}, err
}

// decode checks arguments and stores them in the value that target points to.
func (in input) decode(arguments json.RawMessage, target any) error {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	var value any
	if err := json.Unmarshal(arguments, &value); err != nil {
		return err
	}
	if err := in.schema.Validate(value); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return json.Unmarshal(arguments, target)
}

// ownSchemas are for the types that decode themselves, such as netip.Addr, whose
// fields say nothing of their JSON.
type ownSchemas map[reflect.Type]*jsonschema.Schema

// collect adds those within t. It refuses a type whose inferred schema would ask
// for what encoding/json cannot read.
func (own ownSchemas) collect(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] {
		return nil
	}
	seen[t] = true
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		own[t] = &jsonschema.Schema{Type: "string"}
		return nil
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		own[t] = &jsonschema.Schema{Types: []string{"object", "array", "string", "number", "boolean"}}
		if len(seen) > 1 {
			return nil
		}
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return own.collect(t.Elem(), seen)
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("JSON cannot be read into the interface %s", t)
		}
	case reflect.Struct:
		for field := range t.Fields() {
			if err := own.collectField(field, seen); err != nil {
				return fmt.Errorf("field %s: %w", field.Name, err)
			}
		}
	}
	return nil
}

func (own ownSchemas) collectField(field reflect.StructField, seen map[reflect.Type]bool) error {
	tag := field.Tag.Get("json")
	words := strings.Split(tag, ",")
	switch {
	case field.Anonymous && words[0] != "":
		return errors.New("an embedded field cannot have a JSON name: give it a Go name too")
	case tag == "-", !field.IsExported() && !field.Anonymous:
		return nil
	case slices.Contains(words[1:], "string"):
		return errors.New(`the JSON option "string" is not supported`)
	}
	return own.collect(field.Type, seen)
}
