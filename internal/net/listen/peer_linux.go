package listen

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// CheckOwnUser returns an error unless the other end of c, a local connection, is held by this process's user or by root.
func CheckOwnUser(c net.Conn) error {
	var uid uint32
	var err error
	if local, ok := c.(*net.UnixConn); ok {
		uid, err = unixPeer(local)
	} else {
		uid, err = tcpOwner(c.RemoteAddr().(*net.TCPAddr), c.LocalAddr().(*net.TCPAddr))
	}
	switch {
	case err != nil:
		return fmt.Errorf("the caller's user cannot be told (%w)", err)
	case uid != 0 && int(uid) != os.Geteuid():
		return fmt.Errorf("the caller is another user of this machine (uid %d)", uid)
	}
	return nil
}

func unixPeer(c *net.UnixConn) (uint32, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(closed, err); err != nil {
		return 0, err
	}
	return peer.Uid, nil
}

// The messages of sock_diag(7), by which the kernel describes one socket. Unlike a search of
// /proc/net/tcp, that takes constant time and cannot miss a socket while others come and go.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	diagReply struct {
		Header     unix.NlMsghdr
		_          [4]byte
		ID         socketID
		_          [12]byte
		UID, Inode uint32
	}
)

// tcpOwner returns the user of the socket that is connected from source to destination.
func tcpOwner(source, destination *net.TCPAddr) (uint32, error) {
	const noCookie = 1<<64 - 1
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: noCookie}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if source.IP.To4() != nil {
		request.Family = unix.AF_INET
	}
	copy(request.ID.Source[:], source.AddrPort().Addr().Unmap().AsSlice())
	copy(request.ID.Destination[:], destination.AddrPort().Addr().Unmap().AsSlice())
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], uint16(source.Port))
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], uint16(destination.Port))

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, fmt.Errorf("this kernel has no sock_diag: %w", err)
	}
	kernel := os.NewFile(uintptr(fd), "sock_diag")
	defer kernel.Close()
	buf := make([]byte, 4<<10)
	if err = binary.Write(kernel, binary.NativeEndian, request); err == nil {
		_, err = kernel.Read(buf)
	}
	if err != nil {
		return 0, err
	}
	var reply diagReply
	_, _ = binary.Decode(buf, binary.NativeEndian, &reply) // The buffer is long enough.
	// A closed socket has no inode, and is reported as root's. For one that is gone, the kernel may describe a listener.
	if reply.Header.Type == unix.NLMSG_ERROR || reply.Inode == 0 || reply.ID.DestinationPort != request.ID.DestinationPort {
		return 0, errors.New("the kernel knows no process that holds its socket")
	}
	return reply.UID, nil
}
