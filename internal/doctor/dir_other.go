//go:build !unix

package doctor

// writable cannot be told here without writing.
func writable(string) error { return nil }
