package traffic

import (
	"context"
	"time"

	"sidesign/internal/chain"
)

// InProcess returns the step that records a request from within the process, as
// the listener does for those that come over HTTP. It buffers the reply.
func (r *Recorder) InProcess() chain.Step { return inProcess{r} }

type inProcess struct{ *Recorder }

func (r inProcess) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	entry := Entry{Start: time.Now(), Principal: req.Principal, Method: req.Method, Service: req.Service, Request: req}
	defer r.Record(&entry)
	reply, err := r.Await(ctx, req, next)
	if err == nil {
		err = reply.Buffer()
	}
	if err != nil {
		refusal := chain.ErrorFrom(err, req.Method)
		entry.Refused(refusal)
		entry.NoteHangUp(ctx)
		return nil, refusal
	}
	entry.Answered(reply)
	entry.Bytes = int64(len(reply.Content))
	return reply, nil
}
