// Package realcoder runs a real, unlicensed Coder on loopback, on a PostgreSQL of its own.
package realcoder

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"coder-key-operator/tools/toolchain"
)

// Coder is a running deployment. Its processes and files go when Stop is called or when this process ends.
type Coder struct {
	URL string

	session      string // the first Owner's
	program      string
	dir          string
	organization string
	servers      []*server
}

// Start returns a Coder that has its first user. The flags are added to those of `coder server`.
func Start(ctx context.Context, flags ...string) (*Coder, error) {
	program, err := toolchain.Path(ctx, "coder")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "coder-keys-coder-")
	if err != nil {
		return nil, err
	}
	c := &Coder{program: program, dir: dir}
	if err := c.start(ctx, flags); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting Coder: %w", err)
	}
	return c, nil
}

// Stop ends Coder, then PostgreSQL, and removes their files.
func (c *Coder) Stop() {
	for _, s := range slices.Backward(c.servers) {
		s.stop()
	}
	_ = os.RemoveAll(c.dir)
}

func (c *Coder) start(ctx context.Context, flags []string) error {
	database, err := c.startPostgres(ctx)
	if err != nil {
		return err
	}
	address, err := freeAddress()
	if err != nil {
		return err
	}
	c.URL = "http://" + address
	args := append([]string{
		"server", "--postgres-url", database, "--http-address", address, "--access-url", c.URL,
		"--global-config", filepath.Join(c.dir, "config"), "--cache-dir", filepath.Join(c.dir, "cache"),
		// Without these, Coder calls out to the internet.
		"--telemetry=false", "--update-check=false", "--provisioner-daemons=0", "--derp-server-stun-addresses=disable",
		"--oauth2-github-default-provider-enable=false", "--disable-template-builder",
	}, flags...)
	err = c.serve(ctx, command{program: c.program, args: args, stopSignal: "KILL"}, func(ctx context.Context) error {
		return c.call(ctx, http.MethodGet, "/buildinfo", nil, &struct{}{})
	})
	if err != nil {
		return err
	}
	return c.addFirstUser(ctx)
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
