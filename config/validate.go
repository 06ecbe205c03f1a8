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

	"sidesign/internal/target"
)

// A report collects at most one fault for each variable.
type report struct {
	names  []string
	faults []error
}

func (r *report) add(name, format string, args ...any) {
	if !slices.Contains(r.names, name) {
		r.names = append(r.names, name)
		r.faults = append(r.faults, fmt.Errorf("%s: %s", name, fmt.Sprintf(format, args...)))
	}
}

func (r *report) require(ok bool, name, fault string) {
	if !ok {
		r.add(name, "%s", fault)
	}
}

func (r *report) err() error { return errors.Join(r.faults...) }

// validate reports what is wrong, and puts the rest into canonical form.
func (c *Config) validate(r *report) {
	r.address("SIDESIGN_LISTEN", c.Listen)
	if strings.EqualFold(c.AdminListen, "off") {
		c.AdminListen = ""
	} else {
		r.address("SIDESIGN_ADMIN_LISTEN", c.AdminListen)
	}
	r.require(c.Listen != c.AdminListen || strings.HasSuffix(c.Listen, ":0"), "SIDESIGN_ADMIN_LISTEN", "must differ from SIDESIGN_LISTEN")

	r.require(!strings.EqualFold(c.AchromatURL, "off") || !strings.EqualFold(c.AIgentURL, "off"),
		"SIDESIGN_AIGENT_URL", "is off, and so is SIDESIGN_ACHROMAT_URL; leave at least one service on")
	c.AchromatURL = r.origin("SIDESIGN_ACHROMAT_URL", c.AchromatURL)
	c.AIgentURL = r.origin("SIDESIGN_AIGENT_URL", c.AIgentURL)

	r.require(c.UpstreamTimeout > 0, "SIDESIGN_UPSTREAM_TIMEOUT", "must be more than 0s")
	r.require(c.ShutdownDelay >= 0, "SIDESIGN_SHUTDOWN_DELAY", "must not be negative")
	r.require(c.ShutdownTimeout >= 0, "SIDESIGN_SHUTDOWN_TIMEOUT", "must not be negative")
	r.require(c.RecallCacheTTL >= 0, "SIDESIGN_RECALL_CACHE_TTL", "must not be negative; 0 turns the cache off")
	r.require(c.RecallLimit > 0, "SIDESIGN_RECALL_LIMIT", "must be 1 or more")
	r.require(c.CalibrateLimit > 0, "SIDESIGN_CALIBRATE_LIMIT", "must be 1 or more")

	c.LogLevel = r.choice("SIDESIGN_LOG_LEVEL", c.LogLevel, "debug", "info", "warn", "error")
	c.LogFormat = r.choice("SIDESIGN_LOG_FORMAT", c.LogFormat, "console", "json")
	c.OtherHosts = r.choice("SIDESIGN_OTHER_HOSTS", c.OtherHosts, "refuse", "tunnel")

	c.AllowedHosts = each(c.AllowedHosts, r.allowedHost)
	c.AllowedPaths = each(c.AllowedPaths, r.allowedPath)

	r.require(c.TLSCertFile == "" || c.TLSKeyFile != "", "SIDESIGN_TLS_KEY_FILE", "must be set along with SIDESIGN_TLS_CERT_FILE")
	r.require(c.TLSKeyFile == "" || c.TLSCertFile != "", "SIDESIGN_TLS_CERT_FILE", "must be set along with SIDESIGN_TLS_KEY_FILE")

	if c.RedisURL != "" {
		u, err := url.Parse(c.RedisURL)
		r.require(err == nil && (u.Scheme == "unix" || (u.Scheme == "redis" || u.Scheme == "rediss") && strings.Trim(u.Path, "/0123456789") == ""),
			"SIDESIGN_REDIS_URL", "must look like redis://:PASSWORD@HOST:PORT/NUMBER, or rediss://… for TLS, with the password percent-encoded")
	}
}

func (r *report) address(name, value string) {
	if path, ok := strings.CutPrefix(value, "unix:"); ok && path != "" {
		return
	}
	_, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		r.add(name, "%q is not HOST:PORT or unix:PATH", value)
	}
}

func (r *report) origin(name, value string) string {
	if strings.EqualFold(value, "off") {
		return ""
	}
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		r.add(name, "must look like https://HOST or https://HOST:PORT, or be off")
		return ""
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && err != nil {
		r.add(name, "has a port over 65535")
	}
	r.require(u.User == nil && strings.Trim(u.Path, "/") == "" && u.RawQuery == "" && u.Fragment == "", name,
		"must be an origin alone, with no user, path or query")
	r.require(u.Scheme == "https" || target.IsLoopback(u.Hostname()), name,
		"must use https: plain http is allowed only for loopback")
	return u.Scheme + "://" + target.Host(u.Scheme, u.Host)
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
	if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(value, "/* ") {
		r.add("SIDESIGN_ALLOWED_HOSTS", "%q is not a host name; list whole names, separated by commas", value)
	}
	return host
}

func (r *report) allowedPath(value string) string {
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
