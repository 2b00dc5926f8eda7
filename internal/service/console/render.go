//go:build linux

package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:embed templates static
var files embed.FS

// pages are parsed when first needed, since the same binary is every agent and gateway.
var pages = sync.OnceValues(func() (map[string]*template.Template, error) {
	shared, err := template.New("").Funcs(template.FuncMap{
		"asset": asset, "ago": ago, "took": took, "stamp": stamp, "size": size, "count": count, "sentence": sentence, "latency": latency,
		"advice": adviceOf, "state": stateOf, "health": healthOf, "outcome": outcomeOf,
		"join": strings.Join, "list": func(items ...string) []string { return items },
	}).ParseFS(files, "templates/shared/*.html")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(files, "templates/*.html")
	all := map[string]*template.Template{}
	for _, name := range names {
		page, err := template.Must(shared.Clone()).ParseFS(files, name)
		if err != nil {
			return nil, err
		}
		all[strings.TrimSuffix(path.Base(name), ".html")] = page
	}
	return all, err
})

// show writes a complete page, or nothing.
func (v *pageView) show(status int, page, title string, data any) error {
	all, err := pages()
	if err != nil {
		return err
	}
	v.Page, v.Title, v.Data = page, title, data
	if v.User.Name != "" {
		_ = v.findProjects() // The page works without the list of other projects.
	}
	var out bytes.Buffer
	if err := all[page].ExecuteTemplate(&out, "layout", v); err != nil {
		return err
	}
	_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(time.Minute)) // Both of the server's protocols support it.
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = out.WriteTo(v.w) // The browser may have disconnected.
	return nil
}

// Live reports whether the browser may reload the page to keep it current.
func (v *pageView) Live() bool {
	static := []string{"sign-in", "error", "create", "plan", "delete", "delete-backup"}
	return v.r.Method == http.MethodGet && !slices.Contains(static, v.Page)
}

// assetVersion changes with any static file, so that browsers can cache the files forever.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*") // They are embedded.
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:6])
})

func asset(name string) string { return "/static/" + name + "?v=" + assetVersion() }

func (v *pageView) static() error {
	name := v.r.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return refuse(http.StatusNotFound, "There is no such file.")
	}
	// The host's MIME table is not reliable.
	v.w.Header().Set("Content-Type", map[string]string{
		".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml",
	}[path.Ext(name)]+"; charset=utf-8")
	v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeContent(v.w, v.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
