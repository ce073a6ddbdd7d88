package realcoder

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// nobody is the user and group that PostgreSQL runs as when we are root, which it refuses to be.
const nobody = 65534

// startPostgres returns the URL of an empty database. It listens only on a socket in our private folder.
func (c *Coder) startPostgres(ctx context.Context) (string, error) {
	bin, err := c.findPostgres(ctx)
	if err != nil {
		return "", err
	}
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(c.dir, nobody, nobody); err != nil {
			return "", err
		}
	}
	tool := func(ctx context.Context, name string, args ...string) error {
		return run(c.prepare(exec.CommandContext(ctx, filepath.Join(bin, name), args...), user))
	}

	data := filepath.Join(c.dir, "data")
	if err := tool(ctx, "initdb", "-D", data, "--username=coder", "--auth=trust", "--encoding=UTF8",
		"--no-sync"); err != nil {
		return "", err
	}
	postgres := command{
		program: filepath.Join(bin, "postgres"), user: user, stopSignal: "QUIT",
		args: []string{"-D", data, "-k", c.dir, "-c", "listen_addresses=", "-c", "fsync=off"},
	}
	err = c.serve(ctx, postgres, func(ctx context.Context) error {
		return tool(ctx, "pg_isready", "--host", c.dir, "--username=coder", "--dbname=postgres")
	})
	return "postgres://coder@/postgres?" + url.Values{"host": {c.dir}, "sslmode": {"disable"}}.Encode(), err
}

// findPostgres returns the folder of PostgreSQL's programs: from PATH, from Debian's package, or from conda-forge.
func (c *Coder) findPostgres(ctx context.Context) (string, error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		return filepath.Dir(initdb), err
	}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); debian != nil {
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("found no PostgreSQL; install it so that initdb is on PATH (on Debian: apt " +
			"install postgresql)")
	}
	// Not in the user's cache folder, which nobody may not be able to read. micromamba keeps the download.
	prefix := filepath.Join(c.dir, "postgresql")
	return filepath.Join(prefix, "bin"), run(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet",
		"--prefix", prefix, "--override-channels", "--channel", "conda-forge", "postgresql"))
}
