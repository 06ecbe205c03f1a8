package fleet

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
)

//go:embed exchange.lua
var exchangeScript string

// exchange runs exchange.lua, and merges its reply into t. With no room it
// charges nothing.
func (s *store) exchange(ctx context.Context, t *tally, known counts, c counter, r room) (done bool, err error) {
	args := []any{c.field(), c.client, r.own, r.all}
	for c, n := range known {
		args = append(args, c.field(), n)
	}
	reply, err := s.script.Run(ctx, s.client, []string{t.name()}, args...).StringSlice()
	if err != nil {
		return false, err
	}
	grown := counts{}
	for i := 1; i+1 < len(reply); i += 2 {
		c, named := parseCounter(reply[i])
		if n, err := strconv.ParseInt(reply[i+1], 10, 64); named && err == nil {
			grown[c] = n
		}
	}
	t.merge(grown)
	return len(reply) > 0 && reply[0] == "charged", nil
}

// name is the window's key in the store, which is not told even the public key.
func (w window) name() string {
	fingerprint := sha256.Sum256([]byte(w.identity))
	return fmt.Sprintf("sidesign:quota:%x:%s:%d", fingerprint[:12], w.route, w.hour)
}

func (c counter) field() string { return string(c.kind) + ":" + c.replica + ":" + c.client }

func parseCounter(field string) (counter, bool) {
	parts := strings.SplitN(field, ":", 3)
	if len(parts) != 3 {
		return counter{}, false
	}
	return counter{kind: counterKind(parts[0]), replica: parts[1], client: parts[2]}, true
}
