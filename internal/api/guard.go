package api

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hexis/internal/home"
)

// MaxBodyBytes is the most JSON that a request may carry.
const MaxBodyBytes = 32 << 20

// checkCaller keeps web pages out. Hexis has no login, and a page can reach it from the user's browser either directly,
// which shows in Origin, or by pointing its own name at this machine, which shows in Host.
func (s *Server) checkCaller(r *http.Request) error {
	const hint = "If it is yours, such as a reverse proxy, add it to HEXIS_ALLOWED_HOSTS and restart hexisd."
	if !home.IsLoopback(hostname(r.Host)) && !s.allows(r.Host) {
		return &Error{http.StatusForbidden, "forbidden", fmt.Sprintf("the host %.200q is not allowed", r.Host), hint}
	}
	for _, origin := range r.Header.Values("Origin") {
		// Another port of this machine is another site.
		parsed, err := url.Parse(origin)
		if err != nil || !strings.EqualFold(parsed.Host, r.Host) && !s.allows(parsed.Host) {
			return &Error{http.StatusForbidden, "forbidden", fmt.Sprintf("the origin %.200q is not allowed", origin), hint}
		}
	}
	return nil
}

func (s *Server) allows(host string) bool {
	return host != "" && slices.ContainsFunc(s.cfg.AllowedHosts, func(allowed string) bool {
		return strings.EqualFold(allowed, host) || strings.EqualFold(strings.Trim(allowed, "[]"), hostname(host))
	})
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

// checkBody insists on JSON, which a page's form cannot send, and caps the body.
func checkBody(w http.ResponseWriter, r *http.Request, doc Doc) error {
	limit := cmp.Or(doc.MaxFileBytes, MaxBodyBytes)
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	if doc.MaxFileBytes > 0 {
		return checkFile(r)
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return nil
	}
	// A page's form that posts nothing still shows in Origin.
	if r.ContentLength == 0 && (r.Method == http.MethodDelete || doc.Access != nil && doc.Request == nil) {
		return nil
	}
	contentType := r.Header.Get("Content-Type")
	if mediaType, _, err := mime.ParseMediaType(contentType); err != nil || mediaType != "application/json" {
		return &Error{http.StatusUnsupportedMediaType, "unsupported_media_type",
			fmt.Sprintf("the content type %.200q is not JSON", contentType), "Send the header Content-Type: application/json."}
	}
	return nil
}

// checkFile takes any type, as a page's form cannot PUT. A form's envelope would be stored as if it were the file.
func checkFile(r *http.Request) error {
	if strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "multipart/form-data") {
		return &Error{http.StatusUnsupportedMediaType, "unsupported_media_type", "the body is a form",
			"Send the file itself as the body, as `curl -T FILE URL` does."}
	}
	return nil
}
