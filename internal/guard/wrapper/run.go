package wrapper

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"sidesign/internal/supervise"
)

// lastOutputTimeout is how long the output of a server that has ended may stay silent. A child of its own may hold the pipe open.
const lastOutputTimeout = 500 * time.Millisecond

// Run runs an MCP server behind the Wrapper, for the client on standard input. Signals are the server's to act on.
func (w *Wrapper) Run(ctx context.Context, server *supervise.Command, environment []string) (supervise.Exit, error) {
	serverIn, toServer, inErr := os.Pipe()
	fromServer, serverOut, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr, context.Cause(ctx)); err != nil {
		return supervise.Exit{}, err
	}
	w.ToServer = toServer
	calls, endCalls := context.WithCancel(context.Background())
	output, relayed := &lastOutput{pipe: fromServer}, make(chan struct{})
	go w.FromClient(calls, os.Stdin)
	go func() {
		w.FromServer(output)
		close(relayed)
	}()

	exit, err := server.Run(environment, serverIn, serverOut)
	endCalls()
	_, _ = serverIn.Close(), serverOut.Close()
	output.serverEnded()
	select {
	case <-relayed:
	case <-ctx.Done(): // The client may have stopped reading.
		select {
		case <-relayed:
		case <-time.After(2 * lastOutputTimeout):
		}
	}
	return exit, err
}

// A lastOutput is a server's output, which ends soon after the server has.
type lastOutput struct {
	pipe  *os.File
	ended atomic.Bool
}

func (o *lastOutput) serverEnded() {
	o.ended.Store(true)
	_ = o.pipe.SetReadDeadline(time.Now().Add(lastOutputTimeout))
}

func (o *lastOutput) Read(p []byte) (int, error) {
	if o.ended.Load() {
		o.serverEnded()
	}
	return o.pipe.Read(p)
}
