//go:build !unix

package valkeytest

// Hang skips the test, since only Unix can stop a process and let it go on.
func (s *Server) Hang() (resume func()) {
	s.t.Skip("needs SIGSTOP")
	return nil
}
