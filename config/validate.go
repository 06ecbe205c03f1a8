package config

import (
	"strings"
)

// validate reports what is wrong, and puts the rest into canonical form.
func (c *Config) validate(r *report) {
	c.validateRelay(r) // First, so that a setting which must go is not called malformed.
	c.validatePaths(r)
	c.validateListeners(r)
	c.validateServices(r)
	c.validateClients(r)

	c.LogLevel = r.choice("SIDESIGN_LOG_LEVEL", c.LogLevel, "debug", "info", "warn", "error")
	c.LogFormat = r.choice("SIDESIGN_LOG_FORMAT", c.LogFormat, "console", "json")
}

func (c *Config) validateRelay(r *report) {
	if isOff(c.SignerURL) {
		c.SignerURL, c.SignerTokenFile, c.SignerCAFile = "", "", ""
	}
	if c.SignerURL == "" {
		// To start anyway would make an identity where none was wanted.
		r.require(c.SignerTokenFile == "" && c.SignerCAFile == "", "SIDESIGN_SIGNER_URL",
			"must be set along with SIDESIGN_SIGNER_TOKEN_FILE or SIDESIGN_SIGNER_CA_FILE")
		return
	}
	c.SignerURL = r.origin("SIDESIGN_SIGNER_URL", c.SignerURL)
	r.require(c.SignerTokenFile != "", "SIDESIGN_SIGNER_TOKEN_FILE", "must be set along with SIDESIGN_SIGNER_URL")

	refuse := func(set bool, name string) {
		r.require(!set, name, "belongs on the signer, and SIDESIGN_SIGNER_URL makes this a relay; unset one of the two")
	}
	refuse(c.AchromatKeyFile != "", "ACHROMAT_AGENT_KEY_FILE")
	refuse(c.KeyPassphraseFile != "", "SIDESIGN_KEY_PASSPHRASE_FILE")
	refuse(c.SSHAgentKeyFile != "", "SIDESIGN_SSH_AGENT_KEY_FILE")
	refuse(c.AIgentKeyFile != "", "SIDESIGN_AIGENT_KEY_FILE")
	refuse(c.ClientsFile != "", "SIDESIGN_CLIENTS_FILE")
	refuse(c.OIDCIssuer != "", "SIDESIGN_OIDC_ISSUER")
	refuse(c.TLSClientCAFile != "", "SIDESIGN_TLS_CLIENT_CA_FILE")
	refuse(c.RecallCacheTTL != 0, "SIDESIGN_RECALL_CACHE_TTL")
	refuse(c.RecallMissTTL != 0, "SIDESIGN_RECALL_MISS_TTL")
	refuse(c.RedisURL != "", "SIDESIGN_REDIS_URL")
	refuse(c.AuditFile != "", "SIDESIGN_AUDIT_FILE")

	const signersJob = "in a relay; set it on the signer"
	r.ignored(!strings.EqualFold(c.Screen, defaultOf("Screen")), "SIDESIGN_SCREEN", signersJob)
	r.ignored(c.ScreenPatternsFile != "", "SIDESIGN_SCREEN_PATTERNS_FILE", signersJob)
	r.ignored(len(c.ReceiptKeys) > 0, "SIDESIGN_RECEIPT_KEYS", signersJob)
	c.ReceiptKeys, c.ScreenPatternsFile = nil, ""

	// The signer decides where requests go. Here the two URLs can only turn a service off.
	if !isOff(c.AchromatURL) {
		c.AchromatURL = defaultOf("AchromatURL")
	}
	if !isOff(c.AIgentURL) {
		c.AIgentURL = defaultOf("AIgentURL")
	}
}

func (c *Config) validateListeners(r *report) {
	c.Listen = r.address("SIDESIGN_LISTEN", c.Listen)
	if isOff(c.AdminListen) {
		c.AdminListen = ""
	} else {
		c.AdminListen = r.address("SIDESIGN_ADMIN_LISTEN", c.AdminListen)
	}
	isSamePort := c.Listen == c.AdminListen && !strings.HasSuffix(c.Listen, ":0")
	r.require(!isSamePort, "SIDESIGN_ADMIN_LISTEN", "must differ from SIDESIGN_LISTEN")

	r.require(c.ShutdownDelay >= 0, "SIDESIGN_SHUTDOWN_DELAY", "must not be negative")
	r.require(c.ShutdownTimeout >= 0, "SIDESIGN_SHUTDOWN_TIMEOUT", "must not be negative")
	c.OtherHosts = r.choice("SIDESIGN_OTHER_HOSTS", c.OtherHosts, "refuse", "tunnel")
	c.AllowedHosts = each(c.AllowedHosts, r.allowedHost)
	c.AllowedPaths = each(c.AllowedPaths, r.allowedPath)

	r.require(c.TLSCertFile == "" || c.TLSKeyFile != "", "SIDESIGN_TLS_KEY_FILE", "must be set along with SIDESIGN_TLS_CERT_FILE")
	r.require(c.TLSKeyFile == "" || c.TLSCertFile != "", "SIDESIGN_TLS_CERT_FILE", "must be set along with SIDESIGN_TLS_KEY_FILE")
}

func (c *Config) validateServices(r *report) {
	r.require(!isOff(c.AchromatURL) || !isOff(c.AIgentURL),
		"SIDESIGN_AIGENT_URL", "is off, and so is SIDESIGN_ACHROMAT_URL; leave at least one service on")
	r.require(c.AuditFile == "" || !isOff(c.AchromatURL),
		"SIDESIGN_AUDIT_FILE",
		"needs the Achromat identity to sign its records, and SIDESIGN_ACHROMAT_URL is off; unset one of the two")
	r.require(c.SSHAgentKeyFile == "" || c.AchromatKeyFile == "",
		"SIDESIGN_SSH_AGENT_KEY_FILE", "names the Achromat key, and so does ACHROMAT_AGENT_KEY_FILE; unset one of the two")
	c.AchromatURL = r.upstream("SIDESIGN_ACHROMAT_URL", c.AchromatURL)
	c.AIgentURL = r.upstream("SIDESIGN_AIGENT_URL", c.AIgentURL)

	r.require(c.UpstreamTimeout > 0, "SIDESIGN_UPSTREAM_TIMEOUT", "must be more than 0s")
	r.require(c.RecallCacheTTL >= 0, "SIDESIGN_RECALL_CACHE_TTL", "must not be negative; 0 turns the cache off")
	r.require(c.RecallMissTTL >= 0, "SIDESIGN_RECALL_MISS_TTL", "must not be negative; 0 turns the reuse of misses off")
	r.require(c.RecallLimit > 0, "SIDESIGN_RECALL_LIMIT", "must be 1 or more")
	r.require(c.CalibrateLimit > 0, "SIDESIGN_CALIBRATE_LIMIT", "must be 1 or more")
	r.require(strings.TrimLeft(c.RedisURL, quotes) == c.RedisURL, "SIDESIGN_REDIS_URL", quotesFault)

	c.Screen = r.choice("SIDESIGN_SCREEN", c.Screen, "standard", "credentials", "strict", "off")
	if c.Screen == "off" {
		r.ignored(c.ScreenPatternsFile != "", "SIDESIGN_SCREEN_PATTERNS_FILE", "because SIDESIGN_SCREEN is off")
		c.ScreenPatternsFile = ""
	}
	c.Receipts = r.choice("SIDESIGN_RECEIPTS", c.Receipts, "require", "report")
	r.require(!strings.ContainsAny(strings.Join(c.ReceiptKeys, ","), quotes), "SIDESIGN_RECEIPT_KEYS", quotesFault)
}

func (c *Config) validateClients(r *report) {
	if c.OIDCIssuer != "" {
		r.require(strings.Trim(c.OIDCIssuer, quotes) == c.OIDCIssuer, "SIDESIGN_OIDC_ISSUER", quotesFault)
		r.require(c.ClientsFile != "", "SIDESIGN_OIDC_ISSUER",
			"needs SIDESIGN_CLIENTS_FILE, whose oidc: lines say which subjects may call")
		r.require(!strings.ContainsAny(c.OIDCAudience, quotes), "SIDESIGN_OIDC_AUDIENCE", quotesFault)
	}
	if c.TLSClientCAFile != "" {
		r.require(c.ClientsFile != "" && (c.TLSCertFile != "" || c.TLSKeyFile != ""), "SIDESIGN_TLS_CLIENT_CA_FILE",
			"needs TLS on the listener (SIDESIGN_TLS_CERT_FILE and SIDESIGN_TLS_KEY_FILE), and SIDESIGN_CLIENTS_FILE, "+
				"whose tls: lines say which names may call")
	}
}

func isOff(value string) bool { return strings.EqualFold(value, "off") }
