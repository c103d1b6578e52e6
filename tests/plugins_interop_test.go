package tests

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

// followRecipe runs the commands under a heading of docs/plugins.md. Their npx finds the copies that `make test-interop` has
// installed, and may not download another version.
func (c chatUser) followRecipe(heading string, changes ...string) {
	page, err := os.ReadFile("../docs/plugins.md")
	require.NoError(c.T, err)
	recipe := regexp.MustCompile("(?s)## " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	require.NotNil(c.T, recipe, heading)
	c.text(`SELECT concat(set_config('learning.enabled', 'false'::jsonb))`)

	script := strings.NewReplacer(append(changes, "npx -y", "npx --offline --no --", "tools add", "tools add --timeout 3m")...).Replace(string(recipe[1]))
	shell := exec.CommandContext(c.Context(), "sh", "-ec", script)
	shell.Dir, shell.Env = "interop/plugins", c.Command().Env
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(testenv.Binary(c.T, "hexis"))+":"+os.Getenv("PATH"),
		"HEXIS_BRAIN="+c.Brain, "CALDAV_PASSWORD=the-password")
	output, err := shell.CombinedOutput()
	require.NoError(c.T, err, string(output))
	assert.NotContains(c.T, string(output), "left out")
}

func (c chatUser) useTool(name, format string, args ...any) string {
	return c.results([]string{"chat"}, llmtest.CallTool(name, fmt.Sprintf(format, args...)))[0]
}

func TestInteropFilesRecipe(t *testing.T) {
	python(t)
	c, notes := newChatUser(t), folderOf(t, map[string]string{"tea.md": "Sencha at 80"})
	c.followRecipe("Files", "~/notes", notes)
	file := filepath.Join(notes, "tea.md")
	assert.Contains(t, c.useTool("files_edit_file", `{"path": %q, "edits": [{"oldText": "80", "newText": "70"}]}`, file), "+Sencha at 70")
	assert.Contains(t, c.useTool("files_read_text_file", `{"path": %q}`, file), "Sencha at 70")
	outside := filepath.Join(folderOf(t, map[string]string{"diary.md": "Private"}), "diary.md")
	assert.Contains(t, c.useTool("files_read_text_file", `{"path": %q}`, outside), "Access denied")
}

func TestInteropBrowserRecipe(t *testing.T) {
	python(t)
	c := newChatUser(t)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<html><title>Shop</title><button onclick="this.textContent = 'In stock: ' + 6 * 7">Check</button></html>`)
	}))
	t.Cleanup(shop.Close)
	flags := "--headless --allowed-origins " + shop.URL
	if os.Geteuid() == 0 { // Chromium will not start as root with its sandbox on
		flags += " --no-sandbox"
	}
	c.followRecipe("A browser", "--headless", flags, "~/.cache/hexis-browser", t.TempDir())
	assert.Contains(t, c.useTool("web_browser_navigate", `{"url": %q}`, shop.URL), "Shop")
	page := c.useTool("web_browser_snapshot", `{}`)
	button := regexp.MustCompile(`Check\S* \[ref=(\w+)\]`).FindStringSubmatch(page)
	require.NotNil(t, button, page)
	assert.NotContains(t, c.useTool("web_browser_click", `{"target": %q}`, button[1]), "Error")
	assert.Contains(t, c.useTool("web_browser_snapshot", `{}`), "In stock: 42")
	c.useTool("web_browser_close", `{}`)
}

// startRadicale returns the address of a CalDAV server on which Sam has one calendar.
func startRadicale(t *testing.T, python string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	folder := folderOf(t, map[string]string{"users": "sam:the-password"})
	server := exec.CommandContext(t.Context(), python, "-m", "radicale", "--config", "", "--hosts", address, "--storage-filesystem-folder", folder,
		"--auth-type", "htpasswd", "--auth-htpasswd-filename", filepath.Join(folder, "users"), "--auth-htpasswd-encryption", "plain")
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's end has killed it
	testenv.WaitUntil(t, func() bool {
		request, err := http.NewRequest("MKCALENDAR", "http://sam:the-password@"+address+"/sam/home/", nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusCreated
	})
	return "http://" + address
}

func TestInteropCalendarRecipe(t *testing.T) {
	python := python(t)
	c := newChatUser(t)
	c.followRecipe("A calendar", "https://dav.example.com", startRadicale(t, python))
	listed := c.useTool("calendar_list-calendars", `{}`)
	calendar := regexp.MustCompile(`[\w:/.]*/sam/home/`).FindString(listed)
	require.NotEmpty(t, calendar, listed)
	const march = `"calendarUrl": %q, "start": "2031-03-04T09:00:00Z", "end": "2031-03-04T10:00:00Z"`
	assert.NotContains(t, c.useTool("calendar_create-event", `{"summary": "Dentist", `+march+`}`, calendar), "Error")
	assert.Contains(t, c.useTool("calendar_list-events", `{`+march+`}`, calendar), "Dentist")
	assert.NotContains(t, c.lastPrompt().Tools, "calendar_delete-event")
}
