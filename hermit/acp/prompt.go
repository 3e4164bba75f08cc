package acp

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
)

// maxImage is the size of the largest picture that goes into a prompt.
const maxImage = 20 << 20

// blocks returns a prompt in the protocol's terms.
func (c *conn) blocks(p hermit.Prompt) (blocks []sdk.ContentBlock, warnings []string, err error) {
	if c.launch.preamble != "" {
		blocks = append(blocks, sdk.TextBlock("<instructions>\n"+c.launch.preamble+"\n</instructions>\n\n"))
	}
	text := p.Text
	if bare := strings.TrimSpace(strings.ReplaceAll(text, "\ufeff", "")); strings.IndexAny(bare, "/$?") == 0 {
		text = "Message:\n" + text // or the program would take it for a command, now or when it resumes
	}
	if text != "" || len(p.Images) == 0 {
		blocks = append(blocks, sdk.TextBlock(text))
	}
	for _, path := range p.Images {
		if !c.takesImages {
			blocks = append(blocks, sdk.TextBlock("\nA picture is at "+path))
			warnings = []string{c.cli.Title + " takes no pictures, so it was only told where the file is."}
			continue
		}
		image, err := imageBlock(path)
		if err != nil {
			return nil, nil, fmt.Errorf("a picture cannot be used: %w", err)
		}
		blocks = append(blocks, image)
	}
	return blocks, warnings, nil
}

func imageBlock(path string) (sdk.ContentBlock, error) {
	data, err := readFile(path, maxImage)
	if err != nil {
		return sdk.ContentBlock{}, err
	}
	kind := http.DetectContentType(data)
	if !strings.HasPrefix(kind, "image/") {
		return sdk.ContentBlock{}, fmt.Errorf("%s is not a PNG, JPEG, GIF or WebP file", path)
	}
	return sdk.ImageBlock(base64.StdEncoding.EncodeToString(data), kind), nil
}

func readFile(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // opening a pipe would wait for ever
		return nil, fmt.Errorf("%s is not a file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s: %w", path, hermit.ErrTooLarge)
	}
	return os.ReadFile(path)
}
