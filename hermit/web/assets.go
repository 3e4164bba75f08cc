package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"net/http"
	"path"
	"strings"
	"sync"
)

//go:embed assets
var assets embed.FS

// assetVersion is a folder's name that changes with any of the files, so that a
// browser can keep them, and what it has compiled of them.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	files, _ := assets.ReadDir("assets") // what is embedded can be read
	for _, f := range files {
		data, _ := assets.ReadFile("assets/" + f.Name())
		sum.Write(data)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8]) + "/"
})

// assetRoutes need no key: the files are the same for every fleet, and hold nothing of it.
func assetRoutes() []route {
	return []route{
		{pattern: "GET /{$}", right: public, serve: func(w http.ResponseWriter, _ *http.Request, _ Key) error {
			return serveAsset(w, "index.html")
		}},
		{pattern: "GET /assets/{file...}", right: public, serve: func(w http.ResponseWriter, r *http.Request, _ Key) error {
			return serveAsset(w, r.PathValue("file"))
		}},
	}
}

func serveAsset(w http.ResponseWriter, name string) error {
	name, versioned := strings.CutPrefix(name, assetVersion())
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return refuse(http.StatusNotFound, "there is no such file")
	}
	if versioned {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	if name == "index.html" {
		data = bytes.ReplaceAll(data, []byte(`="assets/`), []byte(`="assets/`+assetVersion()))
	}
	// Not by package mime, which believes the machine's tables.
	w.Header().Set("Content-Type", map[string]string{
		".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
		".svg": "image/svg+xml", ".png": "image/png", ".webmanifest": "application/manifest+json",
	}[path.Ext(name)])
	_, _ = w.Write(data) // a client that has gone needs no error
	return nil
}
