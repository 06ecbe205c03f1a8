package doctor

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/app"
	"sidesign/internal/fleet/issuer"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/observe/admin"
)

// A diagnosis has the parts that a start would use.
type diagnosis struct{ *app.App }

// Diagnose checks all that a start with these settings depends on. It creates
// nothing, registers nothing and spends no quota.
func Diagnose(ctx context.Context, settings app.Settings) []Finding {
	d := diagnosis{app.New(settings)}
	defer d.Close()

	local := &Report{Subject: "This machine"}
	local.Add("settings", OK, "all are valid")
	local.checkListener(ctx, d.Listen, d.AdminListen)
	for _, input := range d.Inputs() {
		local.Expect(input.Name, input.Check(), input.Path)
	}
	d.checkCertificate(local)
	d.checkCA(local)

	reports := []*Report{local}
	var running sync.WaitGroup // The others wait for the network, so they run side by side.
	examine := func(subject string, check func(context.Context, *Report)) {
		r := &Report{Subject: subject}
		reports = append(reports, r)
		running.Go(func() { check(ctx, r) })
	}
	if d.Mode == config.Relay {
		examine("Shared signer", d.checkSigner)
	}
	keyChecks := map[string]func(context.Context, *Report, bool){achromat.Name: d.checkAchromatKey, aigent.Name: d.checkAIgentKey}
	for _, svc := range slices.Backward(d.Describe()) {
		if svc.Origin != nil && d.Mode != config.Relay {
			examine(svc.Title, func(ctx context.Context, r *Report) {
				reached := r.reachService(ctx, d.probe(svc.Origin, svc.PublicPath, "SSL_CERT_FILE"))
				if checkKey := keyChecks[svc.Name]; checkKey != nil {
					checkKey(ctx, r, reached)
				}
			})
		}
	}
	if d.OIDCIssuer != "" {
		examine("OIDC issuer", d.checkIssuer)
	}
	if d.RedisURL != "" {
		examine("Valkey", func(ctx context.Context, r *Report) {
			r.Expect("commands", valkey.Check(ctx, d.RedisURL), "it answers, and allows all that sidesign needs")
		})
	}
	running.Wait()

	var findings []Finding
	for _, r := range reports {
		findings = append(findings, r.Findings...)
	}
	return findings
}

func (d diagnosis) probe(origin *url.URL, path, caSetting string) probe {
	u := *origin
	u.Path = path
	return probe{URL: &u, Transport: d.Egress, UserAgent: d.UserAgent(), CASetting: caSetting}
}

func (d diagnosis) checkCertificate(r *Report) {
	validity := d.TLSValidity()
	if validity == nil {
		return
	}
	switch level, fault := validity.Judge(time.Now()); level {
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
	path := state.Dir(d.StateDir).Path(ca.CertFile)
	if _, err := os.Lstat(path); err != nil {
		return
	}
	authority, err := d.OpenCA()
	if err == nil {
		err = authority.Check(d.Hosts())
	}
	if err != nil && !d.ForwardProxy {
		r.Add("proxy CA", Warn, "%v", err)
		return
	}
	r.Expect("proxy CA", err, path)
}

func (d diagnosis) checkSigner(ctx context.Context, r *Report) {
	signer, err := d.NewRelay()
	if err == nil {
		err = signer.Check(ctx)
	}
	// Connectivity is checked only to explain a failure, since the signer may have a CA of its own.
	if !r.Expect("token", err, d.Signer.String()+" accepts it") && d.SignerCAFile == "" {
		r.reach(ctx, d.probe(d.Signer, "/", "SIDESIGN_SIGNER_CA_FILE"))
	}
}

func (d diagnosis) checkIssuer(ctx context.Context, r *Report) {
	source, err := issuer.ParseSource(d.OIDCIssuer, d.Egress)
	var name string
	var keys int
	if err == nil {
		name, keys, err = issuer.Check(ctx, source)
	}
	r.Expect("keys", err, fmt.Sprintf("%s has %d that sidesign can use", name, keys))
}
