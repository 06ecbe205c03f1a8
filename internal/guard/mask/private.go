package mask

import (
	"errors"
	"slices"
	"sort"
	"strings"
	"unicode"

	"sidesign/internal/text/rawjson"
)

// envelopes hold the arguments in a check, an MCP message or a hook's input, so a pointer may start with them by mistake.
const envelopes = "params arguments toolinput toolargs"

// maxPointers is how many private pointers a call may have. Each is kept in all of its readings.
const maxPointers = 1000

// MaxPointerBytes bounds the length of a call's private pointers together.
const MaxPointerBytes = 32 << 10

// ErrManyPointers is the fault of a call that has more.
var ErrManyPointers = errors.New("private may list up to 1,000 pointers, of 32 KiB together; " +
	"use * for any key, or point to the object that holds them")

// CheckPointers refuses what is no pointer, or would fit nothing that its writer meant.
func CheckPointers(pointers ...string) error {
	if len(pointers) > maxPointers || len(strings.Join(pointers, "")) > MaxPointerBytes {
		return ErrManyPointers
	}
	for _, pointer := range pointers {
		switch {
		case !strings.HasPrefix(pointer, "/") || strings.Count(pointer, "~") != strings.Count(pointer, "~0")+strings.Count(pointer, "~1"):
			return errors.New("a pointer starts with /, as in /memo, and writes ~ as ~0 and a / in a key as ~1")
		case strings.ContainsAny(pointer, ",;|") || strings.Contains(pointer, " /"):
			return errors.New(`each pointer is a string of its own, as in ["/payee", "/memo"]`)
		case strings.HasSuffix(strings.TrimSpace(pointer), "/") || strings.Contains(pointer, "//"):
			return errors.New("a pointer has a key after each /, as in /memo, which also covers all that is below it")
		}
		for key := range strings.FieldsFuncSeq(pointer, isPathSign) {
			if key != "*" && strings.ContainsAny(key, "*?") {
				return errors.New("* stands for a whole key, as in /payees/*/name, and not for a part of one; list each key")
			}
		}
	}
	return nil
}

func isPathSign(r rune) bool { return strings.ContainsRune("/.[]", r) }

// foldName returns what payee_name, payee-name and PayeeName have in common.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// readings returns each path that a private pointer may mean, as folded keys that each end in a slash.
// So /arguments/to[0].name is read as it stands, and also as /to/0/name.
func readings(pointer string) (paths []string) {
	if strings.Count(pointer, "/") > 2*MaxDepth || len(pointer) > maxArguments { // Nothing that can be judged is there.
		return nil
	}
	splits := [][]string{rawjson.SplitPointer(pointer)}
	if strings.ContainsAny(pointer, ".[") {
		splits = append(splits, strings.FieldsFunc(pointer, isPathSign))
	}
	for _, keys := range splits {
		for i, key := range keys {
			if key != "*" {
				keys[i] = foldName(key)
			}
		}
		for len(keys) > 0 {
			if path := strings.Join(keys, "/") + "/"; !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
			if !isAmong(keys[0], envelopes) || len(keys) > 2*MaxDepth {
				break
			}
			keys = keys[1:]
		}
	}
	return paths
}

// PointerFitsName reports whether a private pointer could hide something at or below a property of that name.
// A pointer may start at any depth, so ask about the names of nested properties too.
func PointerFitsName(pointer, name string) bool {
	return slices.ContainsFunc(readings(pointer), func(path string) bool {
		return strings.HasPrefix(path, "*/") || strings.HasPrefix(path, foldName(name)+"/")
	})
}

// A privacy is what is left of the private pointers that lead to a place. It errs towards hiding: a pointer fits
// a key in any style, * fits any, a list's index may be left out, and a pointer that starts with a key may start at any depth.
type privacy []branch

// A branch is the paths that have come the same way.
type branch struct {
	paths    []string // sorted
	followed int      // bytes of each
	keysOnly bool     // a level has been left out, so neither * nor an index may come next
}

func privacyOf(pointers []string) privacy {
	paths := make([]string, 0, len(pointers))
	for _, pointer := range pointers {
		paths = append(paths, readings(pointer)...)
	}
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	return privacy{{paths: paths}}
}

// hides reports whether a pointer ends here.
func (p privacy) hides() bool {
	return slices.ContainsFunc(p, func(b branch) bool { return len(b.paths[0]) == b.followed })
}

// below returns the privacy of a member or an item.
func (p privacy) below(at *place) (next privacy) {
	key := foldName(at.name) + "/"
	for _, b := range p {
		if !b.keysOnly {
			next = b.follow(next, "*/")
		}
		if !b.keysOnly || !at.isItem {
			next = b.follow(next, key)
		}
		if at.isItem || b.followed == 0 {
			b.keysOnly = true
			next = append(next, b)
		}
	}
	return next
}

// follow appends the branch of the paths that go on with key, if any does.
func (b branch) follow(next privacy, key string) privacy {
	paths := b.paths[sort.Search(len(b.paths), func(i int) bool { return b.paths[i][b.followed:] >= key }):]
	n := sort.Search(len(paths), func(i int) bool { return !strings.HasPrefix(paths[i][b.followed:], key) })
	if n == 0 {
		return next
	}
	return append(next, branch{paths: paths[:n], followed: b.followed + len(key)})
}
