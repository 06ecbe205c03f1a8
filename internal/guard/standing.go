package guard

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"sidesign/internal/guard/journal"
	"sidesign/internal/guard/mask"
)

const (
	// standsFor is how long a BLOCK is repeated. Achromat's verdicts vary, so a retry must not be a second throw.
	standsFor = time.Hour

	// maxStanding is many times the BLOCKs that a key's quota allows in that time.
	maxStanding = 4096

	// maxText bounds each text that is kept of a decision, in characters.
	maxText = 2000
)

// keyOf returns the same key for the calls of one client that are the same to Achromat.
// As there, the order of keys does not count, and nor does the spelling of a string or a number.
func keyOf(client string, call mask.Masked) string {
	arguments := []byte(call.Arguments)
	var value any
	if json.Unmarshal(arguments, &value) == nil { // A number may be out of range.
		arguments, _ = json.Marshal(value) // It has just been read.
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%s", client, call.Domain, call.Tool, arguments))
	return hex.EncodeToString(sum[:16])
}

// A standingBlock is what is kept of a POLICY block.
type standingBlock struct {
	at                   time.Time
	directive, receiptID string
}

func (b standingBlock) stands() bool { return time.Since(b.at).Abs() < standsFor }

func (b standingBlock) repeat() Decision {
	d := forbidden(b.directive)
	d.Message += "\nThe same call was blocked before. That stands for an hour, so Achromat was not asked again."
	d.ReceiptID, d.Repeated, d.isOverridable = b.receiptID, true, true
	return d
}

// A memory has a process's standing blocks, and the calls that it is having judged.
type memory struct {
	mu      sync.Mutex
	blocks  *simplelru.LRU[string, standingBlock]
	judging map[string]chan struct{} // each is closed after the verdict
}

func newMemory() *memory {
	blocks, _ := simplelru.NewLRU[string, standingBlock](maxStanding, nil) // The size is positive.
	return &memory{blocks: blocks, judging: map[string]chan struct{}{}}
}

// takeTurn waits for the verdict on the same call, if that is being judged. If it is not, others wait until done is called.
// They wait once and not in line: unless that verdict is a BLOCK, there is nothing to keep them from.
func (m *memory) takeTurn(ctx context.Context, key string) (done func()) {
	m.mu.Lock()
	verdict, isTaken := m.judging[key]
	if !isTaken {
		verdict = make(chan struct{})
		m.judging[key] = verdict
	}
	m.mu.Unlock()
	if isTaken {
		select {
		case <-verdict:
		case <-time.After(journal.MaxTurn):
		case <-ctx.Done():
		}
		return func() {}
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.judging, key)
		close(verdict)
	}
}

func (m *memory) block(key string) standingBlock {
	m.mu.Lock()
	defer m.mu.Unlock()
	b, _ := m.blocks.Peek(key)
	return b
}

func (m *memory) keep(key string, d Decision) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blocks.Add(key, standingBlock{at: time.Now(), directive: cut(d.Directive), receiptID: cut(d.ReceiptID)})
}

func cut(text string) string { return fmt.Sprintf("%.*s", maxText, text) }
