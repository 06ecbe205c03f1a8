package cache

import (
	"time"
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

func Seal(identity secretKey, key digest, stored, expires time.Time, content string) []byte {
	return seal(identity, &entry{key: key, stored: stored, expires: expires, content: []byte(content)})
}
