package listen

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func connect(t *testing.T, setting string) (near, far net.Conn) {
	t.Helper()
	l, err := Open("TEST", setting)
	if err != nil {
		t.Skip(err) // Not every machine has IPv6.
	}
	defer l.Close()
	if far, err = net.Dial(l.Addr().Network(), l.Addr().String()); err == nil {
		near, err = l.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestOurOwnConnectionIsAdmitted(t *testing.T) {
	for _, setting := range []string{"127.0.0.1:0", "[::1]:0", "unix:" + filepath.Join(t.TempDir(), "s")} {
		t.Run(setting, func(t *testing.T) {
			near, _ := connect(t, setting)
			if err := CheckOwnUser(near); err != nil {
				t.Error(err)
			}
		})
	}
	near, _ := connect(t, "127.0.0.1:0")
	if uid, err := tcpOwner(near.RemoteAddr().(*net.TCPAddr), near.LocalAddr().(*net.TCPAddr)); err != nil || int(uid) != os.Geteuid() {
		t.Errorf("the owner is %d, %v", uid, err)
	}
}

func TestASocketThatWasClosedDoesNotPassForRoots(t *testing.T) {
	for _, linger := range []int{-1, 0} { // With 0 it is reset, and gone at once.
		near, far := connect(t, "127.0.0.1:0")
		_ = far.(*net.TCPConn).SetLinger(linger)
		_ = far.Close()
		if CheckOwnUser(near) == nil {
			t.Errorf("with linger %d it was admitted", linger)
		}
	}
}
