package answer

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// A schema is the JSON Schema of a type, ready to show and to check against.
type schema struct {
	text     string
	resolved *jsonschema.Resolved
}

func schemaFor(t reflect.Type) (_ *schema, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%v cannot be an answer: %w", t, err)
		}
	}()
	special := overrides{}
	if err := special.collect(t); err != nil {
		return nil, err
	}
	root, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		return nil, err
	}
	allowNullInEnums(root)
	text, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	resolved, err := root.Resolve(nil)
	return &schema{text: string(text), resolved: resolved}, err
}

func (s *schema) demand() string {
	return "That message must be one JSON value and nothing else, valid under this JSON Schema:\n" + s.text
}

func (s *schema) validate(data string) error {
	// The validator takes a json.Number for a string, so this copy has floats.
	var value any
	if err := json.Unmarshal([]byte(data), &value); err != nil {
		return err
	}
	return s.resolved.Validate(value)
}

// withoutUnknown returns data less the fields that s does not have.
func (s *schema) withoutUnknown(data string) (string, error) {
	var value any
	if err := newDecoder(data).Decode(&value); err != nil {
		return "", err
	}
	prune(value, s.resolved.Schema())
	pruned, err := json.Marshal(value)
	return string(pruned), err
}

// prune leaves a key that is a field's in another case, to be refused: the model meant that field.
func prune(value any, s *jsonschema.Schema) {
	if s == nil {
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			prune(item, s.Items)
		}
	case map[string]any:
		for key, item := range value {
			switch {
			case s.Properties == nil:
				prune(item, s.AdditionalProperties)
			case slices.ContainsFunc(s.PropertyOrder, func(name string) bool { return strings.EqualFold(name, key) }):
				prune(item, s.Properties[key])
			default:
				delete(value, key)
			}
		}
	}
}

// overrides has each type that was seen, with a schema if the library would not
// describe what encoding/json reads.
type overrides map[reflect.Type]*jsonschema.Schema

func (o overrides) collect(t reflect.Type) error {
	if _, seen := o[t]; seen {
		return nil
	}
	o[t] = override(t)
	if o[t] != nil {
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return o.collect(t.Elem())
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("JSON cannot be read into the interface %v", t)
		}
	case reflect.Struct:
		for field := range t.Fields() {
			if err := o.collectField(field); err != nil {
				return err
			}
		}
	}
	return nil
}

// collectField refuses a field for which no reply could both meet the schema and be decoded.
func (o overrides) collectField(field reflect.StructField) error {
	tag := field.Tag.Get("json")
	words := strings.Split(tag, ",")
	inner := field.Type
	if inner.Kind() == reflect.Pointer {
		inner = inner.Elem()
	}
	switch {
	case field.Anonymous && (words[0] != "" || inner.Kind() != reflect.Struct):
		return fmt.Errorf("give the embedded field %s a name", field.Name)
	case tag == "-" || !field.IsExported() && !field.Anonymous:
		return nil
	case slices.Contains(words[1:], "string"):
		return fmt.Errorf("take the option string off the field %s: integers keep their digits without it", field.Name)
	}
	return o.collect(field.Type)
}

func override(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}
	case reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	}
	switch zero := reflect.New(t).Interface().(type) {
	case Enum:
		s := &jsonschema.Schema{Type: "string"}
		for _, value := range zero.Enum() {
			s.Enum = append(s.Enum, value)
		}
		return s
	case encoding.TextUnmarshaler:
		return &jsonschema.Schema{Type: "string"}
	case json.Unmarshaler: // it is the judge of what it takes
		return &jsonschema.Schema{Types: []string{"null", "boolean", "number", "string", "array", "object"}}
	}
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	}
	return nil
}

// allowNullInEnums completes the schema of each pointer to an Enum.
func allowNullInEnums(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Enum != nil && slices.Contains(s.Types, "null") {
		s.Enum = append(slices.Clip(s.Enum), nil)
	}
	allowNullInEnums(s.Items)
	allowNullInEnums(s.AdditionalProperties)
	for _, property := range s.Properties {
		allowNullInEnums(property)
	}
}
