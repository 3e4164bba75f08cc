package internal

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/matryer/is"
)

// An edit changes its value, and leaves the other members as they were written.
func FuzzDocument(f *testing.F) {
	f.Add(`{}`, "a")
	f.Add(" {\r\n\t\"a\" : {\"b\":1} , \"c\":[ 1.0 ] }\n", "a")
	f.Add(`{"a":1,"\u0061":null,"z":"}"}`, "a")
	f.Add(`{"x":"a && b","a":{"y":2,"inner":1}}`, "a")
	f.Fuzz(func(t *testing.T, text, key string) {
		is := is.New(t)
		key = strings.ToValidUTF8(key, "")
		before := ParseDocument([]byte(text))
		after := before
		after.Set(true, key, "inner")
		if after.Err != nil {
			is.Equal(after.Data, before.Data)
			return
		}
		othersKept := func() {
			is.NoErr(after.Err)
			is.True(json.Valid(after.Data))
			for _, other := range before.Keys() {
				is.True(other == key || bytes.Equal(before.Get(other), after.Get(other)))
			}
		}
		is.True(after.IsTrue(key, "inner"))
		othersKept()

		after.Delete("inner", key)
		is.True(after.Get(key) != nil && after.Get(key, "inner") == nil)
		othersKept()

		after.Delete(key)
		is.True(after.Get(key) == nil)
		othersKept()
	})
}
