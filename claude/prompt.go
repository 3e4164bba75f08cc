package claude

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// encodePrompt returns the line of input for a prompt.
func encodePrompt(id, priority string, p hermit.Prompt) ([]byte, error) {
	var in struct {
		Type     string `json:"type"`
		ID       string `json:"uuid"`
		Priority string `json:"priority,omitempty"`
		// Literal turns off slash commands and @file, but also the reminders that
		// the CLI attaches to a turn, so it is set only where it is needed.
		Literal bool `json:"client_composed,omitempty"`
		Message struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"message"`
	}
	in.Type = "user"
	in.ID = id
	in.Priority = priority
	in.Message.Role = "user"
	if p.Compact {
		in.Message.Content = content{{Type: "text", Text: compactCommand(p)}}
		return json.Marshal(in)
	}
	for _, path := range p.Images {
		image, err := readImage(path)
		if err != nil {
			return nil, err
		}
		in.Message.Content = append(in.Message.Content, image)
	}
	if text := strings.Trim(p.Text, " \t\r\n"); text != "" {
		in.Literal = strings.ContainsAny(text, "@") || strings.HasPrefix(strings.TrimSpace(strings.TrimLeft(text, bom)), "/")
		in.Message.Content = append(in.Message.Content, block{Type: "text", Text: p.Text})
	}
	if p.Command != "" { // the CLI interprets only the last block
		in.Literal = false
		in.Message.Content = append(in.Message.Content, block{Type: "text", Text: commandLine(p)})
	}
	if len(in.Message.Content) == 0 {
		return nil, errors.New("the prompt is empty")
	}
	return json.Marshal(in)
}

func compactCommand(p hermit.Prompt) string {
	return strings.TrimSpace("/compact " + strings.TrimSpace(p.Focus))
}

func readImage(path string) (block, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return block{}, fmt.Errorf("read a picture: %w", err)
	}
	switch kind := http.DetectContentType(data); kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return block{Type: "image", Source: &imageSource{"base64", kind, base64.StdEncoding.EncodeToString(data)}}, nil
	}
	return block{}, fmt.Errorf("%s is not a PNG, JPEG, GIF or WebP picture", path)
}
