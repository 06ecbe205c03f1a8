package app

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"sidesign/internal/supervise"
)

// RunCommand runs a command with a proxy of its own. Signals are the command's
// to act on, so the proxy lasts exactly as long as the command does.
func RunCommand(ctx context.Context, settings Settings, args []string) (_ supervise.Exit, err error) {
	// Before the proxy starts, so that a mistyped command costs no registration.
	command, err := supervise.Prepare(args)
	if err != nil {
		return supervise.Exit{}, err
	}
	s := newServer(settings)
	s.extraRoots = supervise.TrustedFiles()
	proxy := supervise.Proxy{OtherKeys: !s.HasDefaultKeys}
	if err = s.placeTrust(&proxy); err == nil {
		err = s.start()
	}
	if err != nil {
		s.Close()
		return supervise.Exit{}, err
	}
	defer func() { err = errors.Join(err, s.Stop(0)) }() // Nobody is left to wait for a reply.
	if ctx.Err() != nil {
		return supervise.Exit{}, context.Cause(ctx)
	}
	proxy.URL, proxy.Hosts = "http://"+s.Addr().String(), s.Hosts()
	return command.Run(proxy.Environment(), os.Stdin, os.Stdout)
}

// placeTrust finds a place for the files that make the command trust the CA. Their
// paths are absolute, since the command may change directory.
func (s *Server) placeTrust(proxy *supervise.Proxy) error {
	dir, noDir := s.tempDir()
	if noDir != nil && s.bundle == "" {
		return noDir
	}
	bundle, err := filepath.Abs(cmp.Or(s.bundle, filepath.Join(dir, "ca-bundle.pem")))
	s.bundle, proxy.Bundle = bundle, bundle
	if err != nil || noDir != nil { // With a bundle of its own and nowhere else to write, only wget goes without.
		return err
	}
	if proxy.Wgetrc, err = filepath.Abs(filepath.Join(dir, "wgetrc")); err != nil {
		return err
	}
	return supervise.WriteWgetrc(proxy.Wgetrc, bundle)
}
