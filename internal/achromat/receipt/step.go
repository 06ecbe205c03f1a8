// Package receipt reads the evidence in a calibration's reply.
package receipt

import (
	"context"
	"encoding/json"

	"sidesign/internal/service"
)

// A Step notes each calibration's verdict and receipt. It never changes the reply.
type Step struct{}

// Handle implements [service.Step].
func (Step) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	reply, err := next.Handle(ctx, req)
	if err == nil && req.Route.Kind == service.Calibrate {
		var fields struct {
			Verdict   string `json:"verdict"`
			ReceiptID string `json:"receipt_id"`
		}
		_ = json.Unmarshal(reply.Content, &fields) // A reply without a verdict leaves them empty.
		reply.Verdict, reply.ReceiptID = fields.Verdict, fields.ReceiptID
	}
	return reply, err
}
