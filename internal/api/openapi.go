package api

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"hexis/db"
	"hexis/internal/tools"
	"hexis/internal/version"
)

// Doc describes a public route. tools.SchemaOf makes the schemas from the types that the handler reads and writes.
type Doc struct {
	Summary     string
	Description string
	Query       map[string]string  // each query parameter's meaning; unless it is nil, any other is refused
	Request     *jsonschema.Schema // nil for no body
	Response    *jsonschema.Schema // nil if the answer is never JSON
	// Access says how the route learns its scope. Without it, the route is the owner's alone.
	Access *Access
	// MaxFileBytes is set for a route whose body is a file, of any type, in place of JSON.
	MaxFileBytes int64
	// ReadOnly marks a POST that changes nothing.
	ReadOnly bool
	// TakesAnyQuery keeps a route of release 0.1.0 from refusing the parameters that it ignored then.
	TakesAnyQuery bool
	// Unlisted keeps a route out of /openapi.json, as its protocol is described by its own makers.
	Unlisted bool
	// Around wraps the route with its checks, for a protocol whose errors have another shape.
	Around func(Handler) Handler
	Also   string // the media type of an answer that is not JSON, such as EventStreamType
}

// checkQuery refuses a misspelt parameter, which would otherwise send a request to the wrong scope in silence.
func (d Doc) checkQuery(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return db.Invalid("Percent-encode its values.", "the query cannot be read: %.200s", err)
	}
	for name := range query {
		if _, known := d.Query[name]; !known && d.Query != nil && !d.TakesAnyQuery {
			return db.Invalid("The parameters are: "+cmp.Or(strings.Join(slices.Sorted(maps.Keys(d.Query)), ", "), "none, as all goes in the body")+".",
				"there is no query parameter %.80q here", name)
		}
	}
	return nil
}

// The parts of OpenAPI 3.1 that the document uses.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       info                            `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	info struct {
		Title       string `json:"title"`
		Version     string `json:"version"`
		Description string `json:"description"`
	}
	components struct {
		Schemas map[string]*jsonschema.Schema `json:"schemas"`
	}
	operation struct {
		ID          string             `json:"operationId"`
		Summary     string             `json:"summary,omitempty"`
		Description string             `json:"description,omitempty"`
		Parameters  []parameter        `json:"parameters"`
		RequestBody *payload           `json:"requestBody,omitempty"`
		Responses   map[string]payload `json:"responses"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	payload struct {
		Description string           `json:"description,omitempty"`
		Required    bool             `json:"required,omitempty"`
		Content     map[string]media `json:"content"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
)

var (
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
	punctuation   = regexp.MustCompile(`\W+`)
)

func (s *Server) serveOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	paths := map[string]map[string]operation{}
	for pattern, doc := range s.public {
		if doc.Unlisted {
			continue
		}
		method, path, _ := strings.Cut(strings.ReplaceAll(pattern, "...}", "}"), " ")
		if paths[path] == nil {
			paths[path] = map[string]operation{}
		}
		paths[path][strings.ToLower(method)] = doc.operation(method, path)
	}
	return WriteJSON(w, http.StatusOK, document{
		OpenAPI: "3.1.0", Paths: paths,
		Info:       info{"Hexis", version.Number, "Memory for any agent. There is no login: keep it on loopback, or behind a proxy that has one."},
		Components: components{map[string]*jsonschema.Schema{"Error": tools.SchemaOf[errorBody]()}},
	})
}

func (d Doc) operation(method, path string) operation {
	const jsonType = "application/json"
	text := &jsonschema.Schema{Type: "string"}
	success := payload{Description: "Success", Content: map[string]media{}}
	op := operation{
		ID:      strings.Trim(punctuation.ReplaceAllString(strings.ToLower(method)+path, "_"), "_"),
		Summary: d.Summary, Description: d.Description,
		Parameters: []parameter{{Name: BrainHeader, In: "header", Description: "The brain to use, instead of the default", Schema: text}},
		Responses: map[string]payload{"200": success, "default": {
			Description: "What failed, and in hint what to do next",
			Content:     map[string]media{jsonType: {&jsonschema.Schema{Ref: "#/components/schemas/Error"}}},
		}},
	}
	header := func(name, description string) {
		op.Parameters = append(op.Parameters, parameter{Name: name, In: "header", Description: description, Schema: text})
	}
	if d.Access != nil {
		header(ScopeHeader, "Confines the request to this scope. A reverse proxy sets it")
	}
	if method != http.MethodGet && !d.ReadOnly && d.MaxFileBytes == 0 && strings.HasPrefix(path, "/api/") {
		header(IdempotencyHeader, "With one, a retry within a day changes nothing")
	}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		op.Parameters = append(op.Parameters, parameter{Name: match[1], In: "path", Required: true, Schema: text})
	}
	for _, name := range slices.Sorted(maps.Keys(d.Query)) {
		op.Parameters = append(op.Parameters, parameter{Name: name, In: "query", Description: d.Query[name], Schema: text})
	}
	if d.Request != nil {
		op.RequestBody = &payload{Required: true, Content: map[string]media{jsonType: {d.Request}}}
	}
	if d.MaxFileBytes > 0 {
		op.RequestBody = &payload{Required: true, Content: map[string]media{"application/octet-stream": {&jsonschema.Schema{Type: "string", Format: "binary"}}}}
	}
	if d.Response != nil {
		success.Content[jsonType] = media{d.Response}
	}
	if d.Also == EventStreamType { // some tools apply the schema to the whole stream, and others to each event
		success.Content[d.Also] = media{&jsonschema.Schema{Types: []string{"string", "object"}, Description: "Events, whose data is JSON"}}
	} else if d.Also != "" {
		success.Content[d.Also] = media{text}
	}
	return op
}
