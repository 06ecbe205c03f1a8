//go:build unix

package valkeytest

import "syscall"

// Hang stops the server in its tracks: connections stay open, and new ones are
// accepted, but nothing is answered until resume is called.
func (s *Server) Hang() (resume func()) {
	process := s.cmd.Process
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		s.t.Fatal(err)
	}
	return func() { _ = process.Signal(syscall.SIGCONT) }
}
