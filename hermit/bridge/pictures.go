package bridge

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// maxLinked is the most pictures that the links of one answer send.
const maxLinked = 10

var (
	codeIn = regexp.MustCompile("(?s)```.*?```|~~~.*?~~~|`[^`\n]*`")
	// pictureLink finds the destination of a Markdown link or image.
	pictureLink = regexp.MustCompile(`(?i)\]\(\s*<?(?:file://|sandbox:)?([^<>\[\]\n]+?\.(?:png|jpe?g|gif|webp))>?(?:\s+"[^"\n]*")?\s*\)`)
)

// picturesOf returns copies, in the folder of a record, of the pictures that a
// turn made and of those that its answer links to. A terminal needs only the link.
func picturesOf(b *Bridge, key string, chat hermit.Chat, res hermit.Result) []string {
	files, err := b.store.keepFiles(key, res.Images)
	if err != nil {
		b.warn("copy a picture", err)
		files = slices.Clone(res.Images)
	}
	if chat.Channel == localChannel {
		return files
	}
	for i, path := range linkedPictures(b.agent().WorkDir(), res.Text) {
		to := b.Agent.Private(filesDir, key, "linked-"+strconv.Itoa(i), filepath.Base(path))
		if slices.Contains(res.Images, path) {
			continue
		}
		if err := copyAs(b.agent(), to, path); err != nil {
			b.warn("copy a linked picture", err)
			continue
		}
		files = append(files, to)
	}
	return files
}

func linkedPictures(dir, text string) (paths []string) {
	if !strings.Contains(text, "](") {
		return nil
	}
	for _, link := range pictureLink.FindAllStringSubmatch(codeIn.ReplaceAllString(text, ""), -1) {
		path := link[1]
		if unescaped, err := url.PathUnescape(path); err == nil {
			path = unescaped
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if !strings.Contains(link[1], "://") && !slices.Contains(paths, path) && len(paths) < maxLinked {
			paths = append(paths, path)
		}
	}
	return paths
}

// copyAs copies a file if the agent's role could send it.
func copyAs(a hermit.Agent, to, path string) error {
	if !a.Sandboxed {
		return internal.CopyRegular(to, os.OpenFile, path, hermit.MaxFile)
	}
	return internal.CopyOut(to, a, path, hermit.MaxFile)
}
