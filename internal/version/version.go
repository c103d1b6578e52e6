// Package version names this release of Hexis.
package version

// Number is the release's semantic version. A brain records it with its SQL
// functions, so that an older binary leaves newer functions in place: raise it
// in every release.
const Number = "0.2.0"
