package cluster

import (
	"errors"
	"net"
)

// ReserveAddress returns a loopback address that refuses connections until a server is told to listen on it.
//
// A port that is merely free could go to any other test's server meanwhile. This one has an open connection for as long
// as the cluster lasts, which keeps the kernel from choosing it, and lets a listener that names it bind.
func (c *Cluster) ReserveAddress() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	defer listener.Close()
	address := listener.Addr().String()
	near, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	far, err := listener.Accept()
	if err != nil {
		return "", errors.Join(err, near.Close())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reserved = append(c.reserved, near, far)
	return address, nil
}

func (c *Cluster) releaseAddresses() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.reserved {
		_ = conn.Close()
	}
}
