// Package setup is what the start and the doctor share: the plan, the list of
// services, and the loaders of all that is read before a key is made or used.
package setup

import (
	"errors"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/issuer"
	"sidesign/internal/fleet/valkey"
)

// A Plan is the settings' plan, with those values read that only their own packages understand.
type Plan struct {
	*config.Plan

	EvaluatorKeys receipt.Keys
	Store         *valkey.Address // nil without Valkey
	Issuer        *issuer.Address // nil without OIDC
}

// Resolve is [config.Resolve] for a whole Plan.
func Resolve(environ []string, command config.Command) (Plan, error) {
	settings, settingsErr := config.Resolve(environ, command)
	p, faults := Plan{Plan: settings}, []error{settingsErr}
	report := func(variable string, err error) {
		if err != nil && !config.HasErrorFor(settingsErr, variable) {
			faults = append(faults, config.SettingErrorf(variable, "%w", err))
		}
	}
	var err error
	p.EvaluatorKeys, err = receipt.ParseKeys(p.ReceiptKeys)
	report("SIDESIGN_RECEIPT_KEYS", err)
	if p.RedisURL != "" {
		p.Store, err = valkey.ParseURL(p.RedisURL)
		report("SIDESIGN_REDIS_URL", err)
	}
	if p.OIDCIssuer != "" {
		p.Issuer, err = issuer.ParseAddress(p.OIDCIssuer)
		report("SIDESIGN_OIDC_ISSUER", err)
	}
	return p, errors.Join(faults...)
}

// Services is the one list of services, which have no transports yet. Achromat is
// last because it gets the paths that no other claims.
func (p Plan) Services() chain.List {
	return chain.List{aigent.Describe(p.AIgent), achromat.Describe(p.Achromat, p.AllowedPaths)}
}
