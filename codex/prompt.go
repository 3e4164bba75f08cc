package codex

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
)

// maxPrompt is the most characters that Codex takes.
const maxPrompt = 1 << 20

func promptText(p hermit.Prompt) (string, error) {
	text := strings.ToValidUTF8(withSkill(p), "\ufffd")
	switch blank := strings.TrimSpace(text) == ""; {
	case blank && len(p.Images) == 0:
		return "", errors.New("the prompt is empty")
	case blank:
		return "See the attached image.", nil // Codex refuses a picture alone
	case utf8.RuneCountInString(text) > maxPrompt:
		return "", fmt.Errorf("the prompt is %w: Codex takes %d characters, so put it in a file", hermit.ErrTooLarge, maxPrompt)
	}
	return text, nil
}

// checkImage returns an absolute path, having checked the picture because Codex
// would tell only the model that it cannot read one.
func checkImage(path string) (absolute string, data []byte, err error) {
	if data, err = os.ReadFile(path); err != nil {
		return "", nil, fmt.Errorf("attach an image: %w", err)
	}
	if !strings.HasPrefix(http.DetectContentType(data), "image/") {
		return "", nil, fmt.Errorf("attach an image: %s is not a picture", path)
	}
	absolute, err = filepath.Abs(path)
	return absolute, data, err
}

// checkImages checks pictures for a command line. Codex splits those paths at
// commas, so such a file is given as a copy, which remove deletes.
func checkImages(paths []string) (checked []string, remove func(), err error) {
	var copies []string
	remove = func() {
		for _, path := range copies {
			_ = os.Remove(path)
		}
	}
	for _, path := range paths {
		path, data, err := checkImage(path)
		if err != nil {
			return nil, remove, err
		}
		if strings.Contains(path, ",") {
			if path, err = writeTemp("", "codex-image-*"+strings.ReplaceAll(filepath.Ext(path), ",", ""), data); err != nil {
				return nil, remove, fmt.Errorf("attach an image: %w", err)
			}
			copies = append(copies, path)
		}
		checked = append(checked, path)
	}
	return checked, remove, nil
}

// promptInput returns a prompt as the app server takes it, with the text first.
func promptInput(p hermit.Prompt) ([]inputPart, error) {
	text, err := promptText(p)
	if err != nil {
		return nil, err
	}
	var images []string
	for _, path := range p.Images {
		path, _, err := checkImage(path)
		if err != nil {
			return nil, err
		}
		images = append(images, path)
	}
	return inputParts(text, images), nil
}

func imageFlags(paths []string) (flags []string) {
	for _, path := range paths {
		flags = append(flags, "--image="+path) // without the =, it would take the prompt too
	}
	return flags
}

func writeTemp(dir, pattern string, data []byte) (string, error) {
	f, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(f.Name())
	}
	return f.Name(), err
}
