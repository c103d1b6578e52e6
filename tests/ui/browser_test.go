//go:build ui

// Package ui uses the dashboard in headless Chromium, against the built binaries. Run it with `make test-ui`.
package ui

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/go-rod/rod/lib/utils"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

const (
	patience     = 90 * time.Second
	markup       = `<img src=x onerror="document.title='ran'"><marquee>loud</marquee>`
	markupParsed = `document.querySelector("main img, main marquee") !== null`
	listed       = `document.querySelectorAll(".results .memory").length`
)

func TestMain(m *testing.M) { testenv.Main(m) }

// user has a brain, and a browser in which any uncaught error, breach of the security policy or request to another
// address fails the test.
type user struct {
	*testing.T
	*testenv.Stack

	brain *pgxpool.Pool
	page  *rod.Page
}

// newUser shares the package's stack. A test that stops things calls newUserOf with its own.
func newUser(t *testing.T) user {
	t.Parallel()
	return newUserOf(t, testenv.SharedStack(t))
}

func newUserOf(t *testing.T, stack *testenv.Stack) user {
	stack.RequireModel()
	u := user{T: t, Stack: stack, brain: stack.Connect()}
	u.sql(`SELECT concat(set_config('recall.embedder_timeout_ms', '30000'::jsonb), set_config('learning.enabled', 'false'::jsonb))`)
	return u.inNewTab(launch(t))
}

// inNewTab returns the same user at another tab.
func (u user) inNewTab(browser *rod.Browser) user {
	var err error
	u.page, err = browser.Page(proto.TargetCreateTarget{})
	require.NoError(u, err)
	require.NoError(u, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(u.page)) // or the earlier tab would sleep
	u.resize(1280, 800)

	var mu sync.Mutex
	var faults []string
	fault := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, text)
	}
	address := u.Endpoints().HTTPURL
	go u.page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { fault(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				fault(e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, address+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
				fault("a request for " + e.Request.URL)
			}
		},
	)()
	u.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(u, faults)
	})
	return u
}

func launch(t *testing.T) *rod.Browser {
	program, err := exec.LookPath("chromium")
	require.NoError(t, err, "install Chromium, and put it on PATH as chromium")
	// Chromium will not start as root with its sandbox on.
	chromium := launcher.New().Bin(program).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("no-first-run").
		Set("disable-background-networking").Set("disable-component-update").Set("disable-sync").
		Set("no-proxy-server").Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	control, err := chromium.Launch()
	require.NoError(t, err)
	t.Cleanup(func() {
		chromium.Kill()
		chromium.Cleanup()
	})
	browser := rod.New().ControlURL(control).NoDefaultDevice()
	require.NoError(t, browser.Connect())
	return browser
}

func (u user) resize(width, height int) {
	require.NoError(u, u.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

// open loads a page of the user's brain afresh.
func (u user) open(page string) { u.openIn("default", page) }

func (u user) openIn(scope, page string) {
	u.Helper()
	u.load(u.Endpoints().HTTPURL + "/?" + url.Values{"brain": {u.Brain}, "scope": {scope}}.Encode() + "#/" + page)
}

func (u user) reload() {
	u.Helper()
	u.load(u.eval(`location.href`))
}

// load goes by way of a blank page, so that nothing can be found in the page before.
func (u user) load(address string) {
	u.Helper()
	for _, next := range []string{"about:blank", address} {
		require.NoError(u, u.page.Navigate(next))
	}
	u.see("main", "")
}

func (u user) back() {
	u.Helper()
	u.eval(`new Promise(done => { addEventListener("popstate", done); history.back() })`)
}

// see waits for an element that shows the text, in a page that is not being replaced.
func (u user) see(selector, text string) *rod.Element {
	u.Helper()
	element, err := u.page.Timeout(patience).Sleeper(briefly).ElementR(":is("+selector+"):not([inert], [inert] *)", "/(?:"+regexp.QuoteMeta(text)+")/")
	if err != nil {
		require.NoError(u, err, "no %s with %q in:\n%s", selector, text, u.eval(`document.body.innerText`))
	}
	return element
}

func briefly() utils.Sleeper {
	return utils.BackoffSleeper(30*time.Millisecond, 300*time.Millisecond, nil)
}

// lose waits until nothing matches the selector.
func (u user) lose(selector string) {
	u.Helper()
	u.count(selector, 0)
}

func (u user) count(selector string, want int) {
	u.Helper()
	u.expect(fmt.Sprintf(`document.querySelectorAll(%q).length === %d`, selector, want))
}

func (u user) holds(selector, value string) {
	u.Helper()
	u.expect(fmt.Sprintf(`document.querySelector(%q)?.value === %q`, selector, value))
}

// expect waits until a JavaScript expression is true.
func (u user) expect(expression string) {
	u.Helper()
	if err := u.page.Timeout(patience).Sleeper(briefly).Wait(rod.Eval(`() => ` + expression)); err != nil {
		require.NoError(u, err, "not %s in:\n%s", expression, u.eval(`document.body.innerText`))
	}
}

func (u user) eval(expression string) string {
	u.Helper()
	result, err := u.page.Eval(`async () => String(await (` + expression + `))`)
	require.NoError(u, err)
	return result.Value.Str()
}

// click looks again if the page redraws the element before it is reached.
func (u user) click(selector, text string) {
	u.Helper()
	for began := time.Now(); ; {
		element := u.see(selector, text)
		point, err := element.Timeout(5 * time.Second).WaitInteractable()
		if err == nil && !element.MustDisabled() {
			require.NoError(u, u.page.Mouse.MoveTo(*point))
			require.NoError(u, u.page.Mouse.Click(proto.InputMouseButtonLeft, 1))
			return
		}
		require.Less(u, time.Since(began), patience, "%s with %q cannot be clicked: %v", selector, text, err)
	}
}

// write replaces what a field holds.
func (u user) write(selector, text string) {
	u.Helper()
	field := u.see(selector, "")
	require.NoError(u, field.SelectAllText())
	require.NoError(u, field.Input(text))
}

// pickDay fills a date field, which takes its keys in the order of the browser's language.
func (u user) pickDay(selector, day string) {
	u.Helper()
	_, err := u.see(selector, "").Eval(`day => { this.value = day; this.dispatchEvent(new Event("change")) }`, day)
	require.NoError(u, err)
}

// withModel gives the brain an agent, whose model the test scripts.
func (u user) withModel() *llmtest.Server {
	model := llmtest.New(u.T)
	model.Configure(u.brain)
	return model
}

func (u user) say(message string) {
	u.Helper()
	u.write("#message", message)
	u.click("button[aria-label=Send]", "")
}

func (u user) choose(selector, option string) {
	u.Helper()
	u.see(selector+" option", option)
	require.NoError(u, u.see(selector, "").Select([]string{option}, true, rod.SelectorTypeText))
}

func (u user) press(keys ...input.Key) { require.NoError(u, u.page.Keyboard.Type(keys...)) }

func (u user) sql(query string, args ...any) string {
	u.Helper()
	return testenv.Value[string](u, u.brain, query, args...)
}

// settle waits until every memory is embedded and on the map.
func (u user) settle() {
	u.Helper()
	testenv.Await(u.T, u.brain, 0, `SELECT lag + queued FROM organisation_status()`)
}
