package answer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// findJSON returns the one JSON value of a reply.
func findJSON(reply string) (string, error) {
	data := strings.TrimSpace(reply)
	if data == "" {
		return "", errors.New("the reply is empty")
	}
	if !json.Valid([]byte(data)) {
		blocks, rest := jsonBlocks(data)
		switch {
		case len(blocks) > 1:
			return "", fmt.Errorf("the reply has %d blocks of JSON, and must have one", len(blocks))
		case len(blocks) == 1 && hasJSONLine(rest):
			return "", errors.New("the reply has JSON both in a block and outside it, and must have one value")
		case len(blocks) == 1:
			data = blocks[0]
		case !strings.ContainsAny(data[:1], `{["`):
			return "", errors.New("the reply is neither JSON alone nor has a fenced block of JSON")
		}
	}
	if err := json.Unmarshal([]byte(data), new(json.RawMessage)); err != nil {
		return "", fmt.Errorf("the JSON is malformed: %w", err)
	}
	return data, checkKeys(newDecoder(data))
}

// jsonBlocks returns the fenced blocks that are marked as JSON, or are unmarked
// and hold some, and the text that is in no block. As in Markdown, the end of
// the text closes a block.
func jsonBlocks(text string) (blocks []string, rest string) {
	var fence, language string
	var body, outside strings.Builder
	finish := func() {
		if language == "json" || language == "" && json.Valid([]byte(body.String())) {
			blocks = append(blocks, body.String())
		}
		fence = ""
		body.Reset()
	}
	for line := range strings.Lines(text) {
		bare := strings.TrimSpace(line)
		opens := strings.HasPrefix(bare, "```") || strings.HasPrefix(bare, "~~~")
		after := ""
		if opens {
			after = strings.TrimLeft(bare, bare[:1])
		}
		switch {
		case fence == "" && opens && !strings.Contains(after, "`"):
			fence = strings.TrimSuffix(bare, after)
			language = strings.ToLower(strings.TrimSpace(after))
		case fence == "":
			outside.WriteString(line)
		case after == "" && strings.HasPrefix(bare, fence):
			finish()
		default:
			body.WriteString(line)
		}
	}
	if fence != "" {
		finish()
	}
	return blocks, outside.String()
}

// hasJSONLine reports whether a line of text begins a JSON object, or is an array.
func hasJSONLine(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "{") || line == "[" || strings.HasPrefix(line, "[") && json.Valid([]byte(line)) {
			return true
		}
	}
	return false
}

// checkKeys reads one value, and refuses an object that has a key twice, of
// which encoding/json would take the last or a blend.
func checkKeys(d *json.Decoder) error {
	token, err := d.Token()
	if err != nil || token != json.Delim('{') && token != json.Delim('[') {
		return err
	}
	seen := map[json.Token]bool{}
	for d.More() {
		if token == json.Delim('{') {
			key, err := d.Token()
			if err != nil {
				return err
			}
			if seen[key] {
				return fmt.Errorf("an object has the key %q twice", key)
			}
			seen[key] = true
		}
		if err := checkKeys(d); err != nil {
			return err
		}
	}
	_, err = d.Token()
	return err
}

func newDecoder(data string) *json.Decoder {
	d := json.NewDecoder(strings.NewReader(data))
	d.UseNumber()
	return d
}
