package cache

import (
	"context"
	"time"

	"sidesign/signer"
)

const (
	MaxCacheBytes = maxCacheBytes
	MaxEntryBytes = maxEntryBytes
)

type Digest = digest

var (
	KeyOf     = keyOf
	EntryName = entryName
)

func Seal(identity signer.Signer, key digest, stored, expires time.Time, content string) []byte {
	sealed, _ := seal(context.Background(), identity, key, record{stored: stored, expires: expires, content: []byte(content)})
	return sealed
}
