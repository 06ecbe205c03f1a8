package doctor

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/app/setup"
	"sidesign/internal/fleet/issuer"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/keys"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/observe/admin"
)

// A diagnosis has the parts that a start would use.
type diagnosis struct {
	plan   setup.Plan
	home   *keys.Home
	inputs *setup.Inputs
}

// Diagnose checks all that a start by this plan depends on. It creates
// nothing, registers nothing and spends no quota.
func Diagnose(ctx context.Context, plan setup.Plan, version string, log *zap.Logger) []Observation {
	home := keys.NewHomeBesideProxy(ctx, plan.Plan, version, log)
	defer home.Close()
	d := diagnosis{plan, home, setup.NewInputs(plan, home.Egress, log)}

	local := &Report{Subject: "This machine"}
	local.Add("settings", OK, "all are valid")
	local.checkListener(ctx, d.plan.Listen, d.plan.AdminListen)
	for _, input := range d.inputs.List() {
		local.Expect(input.Name, input.Check(), input.Path)
	}
	for _, warning := range d.inputs.RuleWarnings() {
		local.Add("rules file", Warn, "%s", warning)
	}
	local.Add("receipt keys", OK, "%d trusted", len(plan.EvaluatorKeys))
	d.checkCertificate(local)
	d.checkCA(local)

	reports := []*Report{local}
	var running sync.WaitGroup // The others wait for the network, so they run side by side.
	examine := func(subject string, check func(context.Context, *Report)) {
		r := &Report{Subject: subject}
		reports = append(reports, r)
		running.Go(func() { check(ctx, r) })
	}
	if d.plan.Mode == config.Relay {
		examine("Shared signer", d.checkSigner)
	}
	keyChecks := map[string]func(context.Context, *Report, bool){achromat.Name: d.checkAchromatKey, aigent.Name: d.checkAIgentKey}
	for _, svc := range slices.Backward(plan.Services()) {
		if svc.Origin != nil && d.plan.Mode != config.Relay {
			examine(svc.Title, func(ctx context.Context, r *Report) {
				reached := r.reachService(ctx, d.probe(svc.Origin, svc.PublicPath, "SSL_CERT_FILE"))
				if checkKey := keyChecks[svc.Name]; checkKey != nil {
					checkKey(ctx, r, reached)
				}
			})
		}
	}
	if plan.Issuer != nil {
		examine("OIDC issuer", d.checkIssuer)
	}
	if plan.Store != nil {
		examine("Valkey", func(ctx context.Context, r *Report) {
			r.Expect("commands", valkey.Check(ctx, plan.Store), "it answers, and allows all that sidesign needs")
		})
	}
	running.Wait()

	var findings []Observation
	for _, r := range reports {
		findings = append(findings, r.Findings...)
	}
	return findings
}

func (d diagnosis) probe(origin *url.URL, path, caSetting string) probe {
	u := *origin
	u.Path = path
	return probe{URL: &u, Transport: d.home.Egress, UserAgent: d.home.UserAgent, CASetting: caSetting}
}

func (d diagnosis) checkCertificate(r *Report) {
	validity := d.inputs.TLS.Validity()
	if validity == nil {
		return
	}
	switch level, fault := admin.JudgeCertificate(*validity, time.Now()); level {
	case admin.OK:
		r.Add("certificate", OK, "valid until %s", validity.NotAfter.UTC().Format(time.RFC3339))
	case admin.Warning:
		r.Add("certificate", Warn, "it %s; renew SIDESIGN_TLS_CERT_FILE", fault)
	default:
		r.Add("certificate", Fail, "it %s, so no client or relay can connect; renew SIDESIGN_TLS_CERT_FILE", fault)
	}
}

// checkCA only warns unless the forward proxy is on, since `run` turns that on by itself.
func (d diagnosis) checkCA(r *Report) {
	path := state.Dir(d.plan.StateDir).Path(ca.CertFile)
	if _, err := os.Lstat(path); err != nil {
		return
	}
	hosts := d.plan.Services().Hosts()
	authority, err := d.home.OpenCA(hosts)
	if err == nil {
		err = authority.Check(hosts)
	}
	if err != nil && !d.plan.ForwardProxy {
		r.Add("proxy CA", Warn, "%v", err)
		return
	}
	r.Expect("proxy CA", err, path)
}

func (d diagnosis) checkSigner(ctx context.Context, r *Report) {
	signer, err := d.home.NewRelay(state.NewWatcher(zap.NewNop()))
	if err == nil {
		defer signer.Close()
		err = signer.Check(ctx)
	}
	// Connectivity is checked only to explain a failure, since the signer may have a CA of its own.
	if !r.Expect("token", err, d.plan.Signer.String()+" accepts it") && d.plan.SignerCAFile == "" {
		r.reach(ctx, d.probe(d.plan.Signer, "/", "SIDESIGN_SIGNER_CA_FILE"))
	}
}

func (d diagnosis) checkIssuer(ctx context.Context, r *Report) {
	source, err := d.plan.Issuer.Source(d.home.Egress)
	var name string
	var usable int
	if err == nil {
		name, usable, err = issuer.Check(ctx, source)
	}
	r.Expect("keys", err, fmt.Sprintf("%s has %d that sidesign can use", name, usable))
}
