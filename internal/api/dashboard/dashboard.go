// Package dashboard is the dashboard: the files under static/, which are served as they are, and the routes that they call.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"hexis/internal/api"
	"hexis/worker"
)

//go:embed static
var static embed.FS

// policy lets a page use its own files and routes and nothing else. With no trusted types allowed, the browser refuses
// to parse any string as markup, so stored text cannot become markup even by a mistake of ours.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table of types may be wrong about scripts, and a browser then refuses them.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	".ts":   "text/plain; charset=utf-8",
	"":      "text/plain; charset=utf-8", // a licence
}

// Mount adds the dashboard to a server.
func Mount(server *api.Server, brains *worker.Brains) error {
	mountRoutes(server, brains)
	return fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := static.ReadFile(name)
		if err != nil {
			return err
		}
		route := "/assets" + strings.TrimPrefix(name, "static")
		if name == "static/index.html" {
			route = "/{$}"
		}
		server.Mount("GET "+route, serveFile(content, contentTypes[path.Ext(name)]))
		return nil
	})
}

// serveFile has the browser check its copy each time, so that an upgrade never mixes old files with new.
func serveFile(content []byte, contentType string) http.HandlerFunc {
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", contentType)
		header.Set("Content-Security-Policy", policy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}
