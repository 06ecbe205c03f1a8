package config

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sidesign/internal/keys/state"
)

// A Purpose is what a command wants the settings for. It decides which of them count, and what must hold of them.
type Purpose int

// The purposes.
const (
	Read           Purpose = iota // to look something up; nothing more must hold
	Serve                         // to listen for agents, as serve does and doctor checks
	Run                           // to serve one command on a free port
	Private                       // to serve one caller on standard input and output
	Guard                         // the same, for a server that is wrapped
	Hook                          // the same, with standard error as a message to a model
	Init                          // to create what the state directory lacks
	InitWithAIgent                // the same, with AIgent Sphere's key
	RotateAchromat
	RotateAIgent
	AddClient
	EditClients
	AskStatus
)

func (p Purpose) isPrivate() bool { return p == Run || p == Private || p == Guard || p == Hook }

// A Command is what the command line says.
type Command struct {
	Purpose Purpose
	// Sandbox asks for offline services and throwaway keys, and Quotas for those services to keep the real ones' limits.
	Sandbox, Quotas bool
}

// A Mode is where the keys are.
type Mode int

// The modes.
const (
	Signer  Mode = iota // in this process
	Relay               // in a shared signer, or behind a sidecar
	Sandbox             // in this process, and thrown away with it
)

// A Plan is the settings as a command will use them. It never changes, and the start and the doctor share it.
type Plan struct {
	Config
	Mode   Mode
	Quotas bool

	// Each of these is nil while it is off.
	Achromat, AIgent, Signer *url.URL

	// UsesSidecar says that Signer is the sidecar of SIDESIGN_SIDECAR_URL, which wants no token.
	UsesSidecar bool
	// SidecarShunnedFor names the flag or setting because of which a sidecar is not used, if there is one.
	SidecarShunnedFor string
	// SidecarIsSandbox says that the sidecar is that of `sidesign run --sandbox`.
	SidecarIsSandbox bool

	// AdoptKeyFile is the key of Achromat's own MCP server, if a first start should take that over.
	AdoptKeyFile string
	// SSHAgentSocket is SSH_AUTH_SOCK, if a key is in an ssh-agent.
	SSHAgentSocket string
	// OwnUserOnly says that a key is in the default state directory, and so is one person's.
	OwnUserOnly bool
	// HasDefaultKeys says that a sidesign with no key setting would have the same keys.
	HasDefaultKeys bool

	// ListenerRules are the RulesFiles of a command that has a listener. A hook and a wrapper read their own.
	ListenerRules []string

	// MakesOneCall says that the process ends after one call, so it need not ask about its key beforehand.
	MakesOneCall bool

	// Warnings name the variables that have no effect.
	Warnings []string
}

// The variables that are ignored under --sandbox, and by a proxy that has one caller. Their faults then stop nothing.
var (
	realKeyVariables = []string{
		"SIDESIGN_STATE_DIR", "ACHROMAT_AGENT_KEY_FILE", "SIDESIGN_KEY_PASSPHRASE_FILE", "SIDESIGN_AIGENT_KEY_FILE",
		"SIDESIGN_SSH_AGENT_KEY_FILE", "SIDESIGN_SIGNER_URL", "SIDESIGN_SIGNER_TOKEN_FILE", "SIDESIGN_SIGNER_CA_FILE",
	}
	sharedListenerVariables = []string{
		"SIDESIGN_LISTEN", "SIDESIGN_TLS_CERT_FILE", "SIDESIGN_TLS_KEY_FILE", "SIDESIGN_TLS_CLIENT_CA_FILE",
		"SIDESIGN_CLIENTS_FILE", "SIDESIGN_OIDC_ISSUER", "SIDESIGN_OIDC_AUDIENCE",
	}
)

// Resolve makes the plan for a command from environ, given as [os.Environ] gives it. The error joins
// one [SettingError] for each bad variable. The plan is never nil, so that even faults can be logged as it says.
func Resolve(environ []string, command Command) (*Plan, error) {
	vars, isPrivate := variables(environ), command.Purpose.isPrivate()
	for name := range vars {
		if command.Sandbox && slices.Contains(realKeyVariables, name) ||
			isPrivate && slices.Contains(sharedListenerVariables, name) {
			delete(vars, name)
		}
	}
	if isPrivate {
		vars["SIDESIGN_LISTEN"], vars["SIDESIGN_ADMIN_LISTEN"] = "127.0.0.1:0", cmp.Or(vars["SIDESIGN_ADMIN_LISTEN"], "off")
	}
	var r report
	p := &Plan{Config: load(vars, &r), Quotas: command.Quotas}
	p.Achromat, p.AIgent, p.Signer = parseOrigin(p.AchromatURL), parseOrigin(p.AIgentURL), parseOrigin(p.SignerURL)
	switch {
	case command.Sandbox:
		p.Mode, p.StateDir = Sandbox, ""
	case p.Signer != nil:
		p.Mode = Relay
	}
	p.chooseSidecar(vars, command.Purpose, &r)
	if command.Purpose == Run {
		p.ForwardProxy, p.OtherHosts, p.LogLevel = true, cmp.Or(p.OtherHosts, "tunnel"), cmp.Or(p.LogLevel, "warn")
		if command.Sandbox {
			p.CABundleFile = "" // Agents of a real proxy may rely on that file.
		}
	}
	if (command.Purpose == Serve || command.Purpose == Run) && p.Mode != Relay {
		p.ListenerRules = p.RulesFiles
	}
	if command.Purpose == Hook {
		p.LogLevel = cmp.Or(p.LogLevel, "error")
	}
	if p.SSHAgentKeyFile != "" {
		p.SSHAgentSocket = r.path("SSH_AUTH_SOCK", vars["SSH_AUTH_SOCK"])
	}
	p.placeKeys(vars, command.Purpose)
	checker{p, &r, vars}.check(command.Purpose)
	p.Warnings = r.warnings
	return p, r.err()
}

func (p *Plan) placeKeys(vars map[string]string, purpose Purpose) {
	isDefault := p.Mode == Signer && p.StateDir == state.Default()
	p.HasDefaultKeys = isDefault && p.AchromatKeyFile == "" && p.SSHAgentKeyFile == "" && p.AIgentKeyFile == ""
	p.OwnUserOnly = isDefault && (p.KeepsAchromatKey() || p.KeepsAIgentKey()) && p.ClientsFile == "" && !p.InsecureNoAuth
	home, _ := os.UserHomeDir()
	isStart := purpose == Serve || purpose.isPrivate()
	if isStart && home != "" && p.StateDir != "" && vars["SIDESIGN_STATE_DIR"] == "" && p.KeepsAchromatKey() {
		p.AdoptKeyFile = filepath.Join(home, ".achromat", state.AchromatKeyFile)
	}
}

// KeepsAchromatKey reports whether Achromat is called with a real key that is in the state directory.
func (p *Plan) KeepsAchromatKey() bool {
	return p.Mode == Signer && p.Achromat != nil && p.AchromatKeyFile == "" && p.SSHAgentKeyFile == ""
}

// KeepsAIgentKey is [Plan.KeepsAchromatKey] for AIgent Sphere.
func (p *Plan) KeepsAIgentKey() bool {
	return p.Mode == Signer && p.AIgent != nil && p.AIgentKeyFile == ""
}

// variables returns the environment without surrounding space. An empty variable counts as unset.
func variables(environ []string) map[string]string {
	vars := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = strings.TrimSpace(value)
	}
	return vars
}

// parseOrigin parses a validated URL setting. It returns nil for one that is off.
func parseOrigin(raw string) *url.URL {
	u, err := url.Parse(raw)
	if raw == "" || err != nil {
		return nil
	}
	return u
}
