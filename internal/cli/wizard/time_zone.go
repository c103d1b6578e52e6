package wizard

import (
	"os"
	"regexp"
	"strings"
	"time"

	"hexis/db"
)

var (
	zoneRegions = []string{"", "Europe/", "America/", "Asia/", "Africa/", "Australia/", "Pacific/", "Atlantic/", "Indian/"}
	wordStart   = regexp.MustCompile(`(^|[/_])[a-z]`)
)

// findTimeZone returns the zone that a name stands for, which may be only its city, in any case. It is empty if there is none.
func findTimeZone(name string) string {
	titled := wordStart.ReplaceAllStringFunc(strings.ToLower(strings.Join(strings.Fields(name), "_")), strings.ToUpper)
	candidates := []string{name, strings.ToUpper(name)}
	for _, region := range zoneRegions {
		candidates = append(candidates, region+titled)
	}
	for _, candidate := range candidates {
		if _, err := time.LoadLocation(candidate); err == nil && candidate != "" && candidate != "Local" {
			return candidate
		}
	}
	return ""
}

func checkTimeZone(name string) error {
	if findTimeZone(name) == "" {
		return db.Invalid("Give a name such as Europe/Lisbon or America/New_York.", "%.60q is not a time zone", name)
	}
	return nil
}

// machineTimeZone finds the zone's name, which Go knows only as "Local".
func machineTimeZone() string {
	link, _ := os.Readlink("/etc/localtime") // either may be absent
	file, _ := os.ReadFile("/etc/timezone")
	for _, name := range []string{strings.TrimPrefix(os.Getenv("TZ"), ":"), link, strings.TrimSpace(string(file))} {
		if _, rest, found := strings.Cut(name, "zoneinfo/"); found {
			name = rest
		}
		if checkTimeZone(name) == nil {
			return name
		}
	}
	return "UTC"
}
