package app

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"sidesign/internal/state"
	"sidesign/internal/supervise"
)

// AdaptForRun makes the proxy one command's alone: on a free loopback port, and quiet.
func (s *Settings) AdaptForRun() {
	s.Listen, s.ForwardProxy = "127.0.0.1:0", true
	if s.Sandbox {
		s.CABundleFile = "" // Agents of a real proxy may rely on that file.
	}
	s.OtherHosts, s.LogLevel = cmp.Or(s.OtherHosts, "tunnel"), cmp.Or(s.LogLevel, "warn")
	if strings.TrimSpace(os.Getenv("SIDESIGN_ADMIN_LISTEN")) == "" {
		s.AdminListen = ""
	}
	s.extraRoots = supervise.TrustedFiles()
}

// RunCommand runs a command with a proxy of its own. Signals are the command's
// to act on, so the proxy lasts exactly as long as the command does.
func RunCommand(ctx context.Context, settings Settings, args []string) (supervise.Exit, error) {
	// Before the proxy starts, so that a mistyped command costs no registration.
	command, err := supervise.Prepare(args)
	if err != nil {
		return supervise.Exit{}, err
	}
	s := newServer(settings)
	proxy := supervise.Proxy{OtherKeys: !settings.usesDefaultKeys()}
	if err = s.placeTrust(&proxy); err == nil {
		err = s.start()
	}
	if err != nil {
		s.Close()
		return supervise.Exit{}, err
	}
	defer s.Stop(0) // Nobody is left to wait for a reply.
	if ctx.Err() != nil {
		return supervise.Exit{}, context.Cause(ctx)
	}
	proxy.URL, proxy.Hosts = "http://"+s.Addr().String(), s.settings.hosts()
	return command.Run(proxy)
}

// usesDefaultKeys reports whether a sidesign with no key setting would have the same keys.
func (s *Settings) usesDefaultKeys() bool {
	return !s.Sandbox && !s.IsRelay() && s.StateDir == state.Default() && s.AchromatKeyFile == "" && s.SSHAgentKeyFile == "" && s.AIgentKeyFile == ""
}

// placeTrust finds a place for the files that make the command trust the CA. Their
// paths are absolute, since the command may change directory.
func (s *Server) placeTrust(proxy *supervise.Proxy) error {
	dir, noDir := s.tempDir()
	if noDir != nil && s.settings.CABundleFile == "" {
		return noDir
	}
	bundle, err := filepath.Abs(cmp.Or(s.settings.CABundleFile, filepath.Join(dir, "ca-bundle.pem")))
	s.settings.CABundleFile, proxy.Bundle = bundle, bundle
	if err != nil || noDir != nil { // With a bundle of its own and nowhere else to write, only wget goes without.
		return err
	}
	if proxy.Wgetrc, err = filepath.Abs(filepath.Join(dir, "wgetrc")); err != nil {
		return err
	}
	return supervise.WriteWgetrc(proxy.Wgetrc, bundle)
}
