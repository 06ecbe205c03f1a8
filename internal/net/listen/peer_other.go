//go:build !linux

package listen

import "net"

// CheckOwnUser admits everyone, since only Linux tells who holds the other end of a TCP connection.
func CheckOwnUser(net.Conn) error { return nil }
