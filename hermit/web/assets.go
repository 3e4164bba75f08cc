package web

import (
	"embed"
	"net/http"
	"path"
)

//go:embed assets
var assets embed.FS

// assetRoutes need no key: the files are the same for every fleet, and hold nothing of it.
func assetRoutes() []route {
	return []route{
		{pattern: "GET /{$}", right: public, serve: func(w http.ResponseWriter, _ *http.Request, _ Key) error {
			return serveAsset(w, "assets/index.html")
		}},
		{pattern: "GET /assets/{file...}", right: public, serve: func(w http.ResponseWriter, r *http.Request, _ Key) error {
			return serveAsset(w, "assets/"+r.PathValue("file"))
		}},
	}
}

func serveAsset(w http.ResponseWriter, name string) error {
	data, err := assets.ReadFile(name)
	if err != nil {
		return refuse(http.StatusNotFound, "there is no such file")
	}
	// Not by package mime, which believes the machine's tables.
	w.Header().Set("Content-Type", map[string]string{
		".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
		".svg": "image/svg+xml", ".png": "image/png", ".webmanifest": "application/manifest+json",
	}[path.Ext(name)])
	_, _ = w.Write(data) // a client that has gone needs no error
	return nil
}
