package proxy

import (
	"fmt"
	"time"

	"sidesign/internal/chain"
)

// The limits bound what agents can make the process hold, and for how long.
const (
	maxBody        = 64 << 10 // the services' own limit
	maxHeaderBytes = 32 << 10

	// Clients share each of these three through a [limit.Limiter].
	maxConnections  = 2048
	maxSlots        = 1024
	maxLargeReplies = 8 // held in memory, each of up to [chain.MaxContent]

	// A slot stands for about 50 KiB. A request takes one, and one more for each of these many bytes,
	// which is the worst case: a head of tiny headers, and a body that is parsed and copied on its way.
	headBytesPerSlot    = 2 << 10
	bodyBytesPerSlot    = 8 << 10
	mcpBodyBytesPerSlot = 2 << 10

	// maxHeadSlots are for the long heads of requests that have not been admitted.
	maxHeadSlots = 128

	// maxSockets leaves room beside the clients' connections for those that have yet to send a request.
	maxSockets = maxConnections + maxConnections/4 + 64

	// evictionTimeout is for telling an evicted connection why. It has been sent nothing else, so the write does not wait.
	evictionTimeout = 100 * time.Millisecond

	readTimeout  = 10 * time.Second // for a request's headers and body
	writeTimeout = time.Minute      // for an agent to take the next piece of a reply
	idleTimeout  = 2 * time.Minute
)

func tooManyRequests() *chain.Error {
	return chain.Overloaded("sidesign holds all the requests that its memory allows", "try again shortly")
}

func tooManyConnections() *chain.Error {
	return chain.Overloaded(fmt.Sprintf("sidesign has %d connections open, which is its limit", maxConnections),
		"close some, or try again shortly")
}
