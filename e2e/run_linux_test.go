package e2e

import (
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

func TestAsAContainersFirstProcessRunReapsOrphans(t *testing.T) {
	t.Parallel()
	// A zombie still takes signal 0. The command then dies of a signal that a first process cannot.
	p := wrapped(t, nil, `orphan=$(sleep 0.1 >/dev/null & echo $!)
		for i in $(seq 300); do kill -0 $orphan 2>/dev/null || { echo reaped; kill -INT $$; exit 130; }; sleep 0.1; done`)
	p.Cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	probe := testkit.Prepare(t, nil, "version").Cmd
	if probe.SysProcAttr = p.Cmd.SysProcAttr; probe.Run() != nil {
		t.Skip("this machine gives users no PID namespace")
	}
	testkit.Equal(t, "exit code", p.Launch().Wait(), 130)
	testkit.Equal(t, "output", p.Stdout(), "reaped\n")
}

func TestTheCommandEndsWhenRunIsKilled(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	p := wrapped(t, nil, `kill -KILL $PPID; exec sleep 40`)
	p.Cmd.Stdout = w
	p.Launch().Wait()
	_ = w.Close()
	_ = r.SetReadDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("the command still holds its standard output: %v", err)
	}
}
