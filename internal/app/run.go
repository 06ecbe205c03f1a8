package app

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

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
	// The command's own CA variables are about to be replaced, so what they named goes into the bundle.
	for _, name := range supervise.CAVariables() {
		s.extraRoots = append(s.extraRoots, os.Getenv(name))
	}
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
	if err = s.placeBundle(); err == nil {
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
	return command.Run(supervise.Proxy{URL: "http://" + s.Addr().String(), Bundle: s.settings.CABundleFile, Hosts: s.settings.hosts()})
}

// placeBundle gives the CA bundle an absolute path, since the command may change directory.
func (s *Server) placeBundle() (err error) {
	path := s.settings.CABundleFile
	if path == "" {
		dir, err := s.tempDir()
		if err != nil {
			return err
		}
		path = filepath.Join(dir, "ca-bundle.pem")
	}
	s.settings.CABundleFile, err = filepath.Abs(path)
	return err
}
