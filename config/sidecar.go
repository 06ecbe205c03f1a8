package config

import (
	"slices"

	"sidesign/internal/keys/state"
)

const sidecarVariable = "SIDESIGN_SIDECAR_URL"

// ownVariables are the settings that a sidecar would not honour, so a command that has one does not use it.
func ownVariables() []string {
	return []string{
		"SIDESIGN_STATE_DIR", "ACHROMAT_AGENT_KEY_FILE", "SIDESIGN_KEY_PASSPHRASE_FILE", "SIDESIGN_AIGENT_KEY_FILE",
		"SIDESIGN_SSH_AGENT_KEY_FILE", "SIDESIGN_AUDIT_FILE", "SIDESIGN_SCREEN", "SIDESIGN_SCREEN_PATTERNS_FILE",
	}
}

// chooseSidecar makes a hook, a wrapper or `sidesign mcp` a relay to the sidecar, if there is one and nothing speaks against it.
func (p *Plan) chooseSidecar(vars map[string]string, purpose Purpose, r *report) {
	if purpose != Hook && purpose != Guard && purpose != Private || p.SidecarURL == "" || isOff(p.SidecarURL) {
		return
	}
	own := slices.DeleteFunc(ownVariables(), func(name string) bool { return vars[name] == "" })
	switch {
	case p.Mode == Sandbox:
		p.SidecarShunnedFor = "--sandbox"
	case p.Mode == Relay:
		p.SidecarShunnedFor = "SIDESIGN_SIGNER_URL"
	case len(own) > 0:
		p.SidecarShunnedFor = own[0]
	default:
		p.Mode, p.Signer, p.UsesSidecar = Relay, parseOrigin(r.origin(sidecarVariable, p.SidecarURL)), true
		p.SidecarIsSandbox = vars[state.UnderRunVariable] == state.UnderSandbox
	}
}
