// Package console holds the web console: static files that run in the browser as a client of the HTTP API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed static
var static embed.FS

// contentTypes is fixed, since the system's table may call JavaScript plain text, which browsers refuse to run.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page at / and its files under /console/. They hold no secret, so it needs no login.
// The page names its files under a digest of them all, so that a browser fetches each module once per release.
func Handler() http.Handler {
	versioned := "/console/" + digest() + "/"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, immutable := strings.CutPrefix(r.URL.Path, versioned)
		if !immutable {
			name = strings.TrimPrefix(name, "/console/")
		}
		if name == "/" {
			name = "index.html"
		}
		content, err := static.ReadFile("static/" + name)
		contentType, served := contentTypes[path.Ext(name)]
		if err != nil || !served {
			http.NotFound(w, r)
			return
		}
		if name == "index.html" {
			content = bytes.ReplaceAll(content, []byte("/console/"), []byte(versioned))
		}
		if immutable {
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		}
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(content) // fails only when the browser has gone
	})
}

func digest() string {
	hash := sha256.New()
	// Embedded files cannot fail to read, and a folder adds only its name.
	_ = fs.WalkDir(static, ".", func(name string, _ fs.DirEntry, err error) error {
		content, _ := static.ReadFile(name)
		fmt.Fprintf(hash, "%s %d %s", name, len(content), content)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:6])
}
