package app

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/audit"
	"sidesign/internal/ca"
	"sidesign/internal/clients/issuer"
	"sidesign/internal/doctor"
	"sidesign/internal/service"
	"sidesign/internal/sshagent"
	"sidesign/internal/state"
	"sidesign/internal/valkey"
	"sidesign/proxy"
)

// Diagnose checks all that a start with these settings depends on. It creates
// nothing, registers nothing and spends no quota.
func Diagnose(ctx context.Context, settings Settings) []doctor.Finding {
	s := newServer(settings)
	defer s.Close()
	s.egress = settings.commandTransport(ctx)
	s.onClose(s.egress.CloseIdleConnections)

	local := &doctor.Report{Subject: "This machine"}
	local.Add("settings", doctor.OK, "all are valid")
	local.CheckListener(ctx, settings.Listen, settings.AdminListen)
	s.diagnoseFiles(local)
	reports := []*doctor.Report{local}
	var running sync.WaitGroup // The others wait for the network, so they run side by side.
	examine := func(subject string, check func(context.Context, *doctor.Report)) {
		r := &doctor.Report{Subject: subject}
		reports = append(reports, r)
		running.Go(func() { check(ctx, r) })
	}
	if settings.IsRelay() {
		examine("Shared signer", s.diagnoseSigner)
	}
	for _, b := range slices.Backward(settings.backends()) {
		if b.Origin != nil && !settings.IsRelay() {
			examine(b.Title, func(ctx context.Context, r *doctor.Report) {
				b.diagnoseKey(s.App, ctx, r, r.ReachService(ctx, s.probe(b.Origin, b.PublicPath, "SSL_CERT_FILE")))
			})
		}
	}
	if settings.OIDCIssuer != "" {
		examine("OIDC issuer", s.diagnoseIssuer)
	}
	if settings.RedisURL != "" {
		examine("Valkey", func(ctx context.Context, r *doctor.Report) {
			r.Expect("commands", valkey.Check(ctx, settings.RedisURL), "it answers, and allows all that sidesign needs")
		})
	}
	running.Wait()

	var findings []doctor.Finding
	for _, r := range reports {
		findings = append(findings, r.Findings...)
	}
	return findings
}

func (a *App) probe(origin *url.URL, path, caSetting string) doctor.Probe {
	u := *origin
	u.Path = path
	return doctor.Probe{URL: &u, Transport: a.egress, UserAgent: a.settings.userAgent(), CASetting: caSetting}
}

// diagnoseFiles reads each file with the code that a start would use.
func (s *Server) diagnoseFiles(r *doctor.Report) {
	settings := &s.settings
	if settings.ClientsFile != "" {
		r.Expect("clients file", s.openClients(), settings.ClientsFile)
	}
	if settings.TLSCertFile != "" {
		r.Expect("TLS files", s.useTLS(new(proxy.Options)), settings.TLSCertFile)
	}
	if settings.ScreenPatternsFile != "" {
		r.Expect("patterns file", s.openScreen(), settings.ScreenPatternsFile)
	}
	if settings.AuditFile != "" {
		r.Expect("audit file", audit.Check(settings.AuditFile), settings.AuditFile)
	}
	if dir := state.Dir(settings.StateDir); exists(dir.Path(ca.CertFile)) {
		s.diagnoseCA(r, dir)
	}
}

// diagnoseCA only warns unless the forward proxy is on, since `run` turns that on by itself.
func (s *Server) diagnoseCA(r *doctor.Report, dir state.Dir) {
	authority, err := ca.Open(dir, s.settings.hosts(), time.Now)
	if err == nil {
		err = authority.Check(s.settings.hosts())
	}
	if err != nil && !s.settings.ForwardProxy {
		r.Add("proxy CA", doctor.Warn, "%v", err)
		return
	}
	r.Expect("proxy CA", err, dir.Path(ca.CertFile))
}

func (a *App) diagnoseSigner(ctx context.Context, r *doctor.Report) {
	// The way is followed step by step only to explain a failure, since the signer may have a CA of its own.
	signer := parseOrigin(a.settings.SignerURL)
	if !r.Expect("token", a.settings.CheckSigner(ctx), signer.String()+" accepts it") && a.settings.SignerCAFile == "" {
		r.Reach(ctx, a.probe(signer, "/", "SIDESIGN_SIGNER_CA_FILE"))
	}
}

func (a *App) diagnoseIssuer(ctx context.Context, r *doctor.Report) {
	source, err := issuer.ParseSource(a.settings.OIDCIssuer, a.egress)
	var name string
	var keys int
	if err == nil {
		name, keys, err = issuer.Check(ctx, source)
	}
	r.Expect("keys", err, fmt.Sprintf("%s has %d that sidesign can use", name, keys))
}

// diagnoseAchromatKey asks for the key's standing only if the service was reached.
func (a *App) diagnoseAchromatKey(ctx context.Context, r *doctor.Report, reached bool) {
	s := &a.settings
	source := keySource{path: cmp.Or(s.AchromatKeyFile, state.Dir(s.StateDir).Path(achromat.KeyFile)), passphraseFile: s.KeyPassphraseFile}
	if s.SSHAgentKeyFile != "" {
		source = keySource{path: s.SSHAgentKeyFile, agent: sshagent.New(os.Getenv("SSH_AUTH_SOCK"))}
		defer source.agent.Close()
	}
	if !exists(source.path) {
		a.diagnoseNoKey(r, doctor.Fail, "the first start makes one and registers it")
		return
	}
	key, err := source.read()
	if err != nil {
		r.Expect("key", err, "")
		return
	}
	r.Add("key", doctor.OK, "%s in %s", key.PublicKey(), source.path)
	if source.agent != nil {
		if _, err := key.SignMessage(ctx, []byte("sidesign-doctor-v1\n")); !r.Expect("ssh-agent", err, "it signs with that key") {
			return
		}
	}
	if !reached {
		return
	}
	switch standing, _, err := s.newKeeper(a.egress).Ask(ctx, key); {
	case err != nil:
		r.Add("standing", doctor.Fail, "%v; if a proxy rewrites requests on the way, exempt this host from it", err)
	case standing == service.Revoked:
		r.Add("standing", doctor.Fail, "Achromat has revoked this key; get a new one with `sidesign rotate achromat`, or replace the key's file")
	case standing == service.Confirmed:
		r.Add("standing", doctor.OK, "Achromat accepts the key")
	default:
		r.Add("standing", doctor.Warn, "Achromat does not know the key yet; the next start registers it")
	}
}

// diagnoseAIgentKey cannot ask for the key's standing, since only a lesson would show it.
func (a *App) diagnoseAIgentKey(_ context.Context, r *doctor.Report, _ bool) {
	path := cmp.Or(a.settings.AIgentKeyFile, state.Dir(a.settings.StateDir).Path(aigent.KeyFile))
	if !exists(path) {
		a.diagnoseNoKey(r, doctor.Warn, "the first request for a lesson gets one")
		return
	}
	_, err := aigent.ReadKey(path)
	r.Expect("key", err, path+"; its standing is not asked, since that would spend a lesson")
}

// diagnoseNoKey says whether the state directory could take a new key. If not, the result is ifUnwritable.
func (a *App) diagnoseNoKey(r *doctor.Report, ifUnwritable doctor.Result, then string) {
	dir, err := a.settings.State()
	if err == nil {
		if err = dir.CheckCreate(); err != nil {
			err = fmt.Errorf("%w; make SIDESIGN_STATE_DIR writable, or supply a key made by `sidesign init`", err)
		}
	}
	if err != nil {
		r.Add("key", ifUnwritable, "there is none, and none could be saved: %v", err)
		return
	}
	r.Add("key", doctor.OK, "there is none in %s yet; %s", dir, then)
}
