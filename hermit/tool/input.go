package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/hermitkit/hermitkit/hermit/answer"
)

func inputSchema[In any]() (json.RawMessage, error) {
	schema, err := answer.Form[In]{}.Schema()
	if err != nil {
		return nil, fmt.Errorf("its input has no schema: %w", cmp.Or(errors.Unwrap(err), err))
	}
	var root struct {
		Type       string
		Properties json.RawMessage
	}
	if json.Unmarshal(schema, &root) != nil || root.Type != "object" {
		return nil, fmt.Errorf("its input must be a struct, and is %v", reflect.TypeFor[In]())
	}
	if root.Properties == nil { // some providers refuse a tool without them
		schema = append([]byte(`{"properties":{},`), schema[1:]...)
	}
	return schema, nil
}

func parseInput[In any](arguments json.RawMessage) (In, error) {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	in, err := answer.Form[In]{}.Parse(string(arguments))
	if invalid, ok := errors.AsType[*answer.Error](err); ok {
		err = invalid.Cause
	}
	return in, err
}
