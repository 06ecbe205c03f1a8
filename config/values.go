package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/net/target"
)

// A shell takes quotes off a value. Docker's env files, among others, keep them.
const (
	quotes      = "\"'`“”‘’"
	quotesFault = "has quotes in its value, as an env file can leave them; remove them"
)

// A SettingError is what is wrong with a setting, as opposed to a failure of the work.
type SettingError struct {
	Variable string // empty if Err names it
	Err      error
}

// SettingErrorf returns a Fault of the named variable.
func SettingErrorf(variable, format string, args ...any) error {
	return SettingError{variable, fmt.Errorf(format, args...)}
}

func (f SettingError) Error() string {
	if f.Variable == "" {
		return f.Err.Error()
	}
	return f.Variable + ": " + f.Err.Error()
}

// A report collects at most one fault for each variable. Its methods that take a
// value return it in canonical form.
type report struct {
	faults   []error
	names    []string
	warnings []string
}

func (r *report) add(name, format string, args ...any) {
	if !slices.Contains(r.names, name) {
		r.names = append(r.names, name)
		r.faults = append(r.faults, SettingErrorf(name, format, args...))
	}
}

func (r *report) require(ok bool, name, fault string) {
	if !ok {
		r.add(name, "%s", fault)
	}
}

func (r *report) ignored(is bool, name, why string) {
	if is {
		r.warnings = append(r.warnings, name+" is ignored "+why)
	}
}

// HasErrorFor reports whether an error of [Resolve] has a fault of the named variable.
func HasErrorFor(err error, variable string) bool {
	joined, ok := err.(interface{ Unwrap() []error })
	return ok && slices.ContainsFunc(joined.Unwrap(), func(err error) bool {
		fault, _ := errors.AsType[SettingError](err)
		return fault.Variable == variable
	})
}

func (r *report) err() error { return errors.Join(r.faults...) }

func (r *report) address(name, value string) string {
	if path, ok := strings.CutPrefix(value, "unix:"); ok && path != "" {
		return "unix:" + r.path(name, path)
	}
	_, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		r.add(name, "%q is not HOST:PORT or unix:PATH", value)
	}
	return value
}

// httpURL returns nil for what is no HTTP or HTTPS URL.
func (r *report) httpURL(name, value, form string) *url.URL {
	r.require(strings.Trim(value, quotes) == value, name, quotesFault)
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		r.add(name, "must look like %s", form)
		return nil
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && err != nil {
		r.add(name, "has a port over 65535")
	}
	return u
}

func (r *report) origin(name, value string) string {
	u := r.httpURL(name, value, "https://HOST or https://HOST:PORT, or be off")
	if u == nil {
		return "https://invalid" // Neither off, which would hide other faults, nor the value, which could be quoted.
	}
	r.require(u.User == nil && strings.Trim(u.Path, "/") == "" && u.RawQuery == "" && u.Fragment == "", name,
		"must be an origin alone, with no user, path or query")
	return u.Scheme + "://" + target.Host(u.Scheme, u.Host)
}

func (r *report) upstream(name, value string) string {
	if isOff(value) {
		return ""
	}
	origin := r.origin(name, value)
	r.requireTLS(name, origin)
	return origin
}

func (r *report) requireTLS(name, rawURL string) {
	u, err := url.Parse(rawURL)
	r.require(err == nil && (u.Scheme == "https" || target.IsLoopback(u.Hostname())), name,
		"must use https: plain http is allowed only for loopback")
}

func (r *report) choice(name, value string, choices ...string) string {
	lower := strings.ToLower(value)
	if value != "" && !slices.Contains(choices, lower) {
		r.add(name, "%q is not one of %s", value, strings.Join(choices, ", "))
	}
	return lower
}

func (r *report) allowedHost(value string) string {
	host := target.Hostname(value)
	r.require(!strings.ContainsAny(value, quotes), "SIDESIGN_ALLOWED_HOSTS", quotesFault)
	if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(value, "/*;$@[] \t\n") {
		r.add("SIDESIGN_ALLOWED_HOSTS", "%q is not a host name; list whole names, separated by commas", value)
	}
	return host
}

func (r *report) allowedPath(value string) string {
	r.require(strings.TrimLeft(value, quotes) == value, "SIDESIGN_ALLOWED_PATHS", quotesFault)
	if !strings.HasPrefix(value, "/") || strings.ContainsAny(value, "?#* ") {
		r.add("SIDESIGN_ALLOWED_PATHS", "%q is not a path prefix such as /api/v1/bounties", value)
		return value
	}
	path, _ := target.Normalize(value)
	return path
}

// each returns the items that are not blank, trimmed and passed through f.
func each(items []string, f func(string) string) []string {
	var out []string
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			out = append(out, f(item))
		}
	}
	return out
}
