package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// A cache is a folder with one subfolder for each installed source.
type cache string

// A source is one way to get programs.
type source struct {
	// key names the subfolder. It changes when the pinned version does.
	key string
	// activity tells a person what fill does.
	activity string
	// fill creates dir, with the programs in dir/bin.
	fill func(ctx context.Context, dir string) error
}

func (c cache) program(s source, name string) string {
	return filepath.Join(string(c), s.key, "bin", name)
}

// resolve prefers what is installed already, so that a source that failed once does not delay every later run.
func (c cache) resolve(ctx context.Context, name string, sources []source) (string, error) {
	if i := slices.IndexFunc(sources, func(s source) bool { return exists(c.program(s, name)) }); i >= 0 {
		return c.program(sources[i], name), nil
	}
	var failures []error
	for _, s := range sources {
		err := c.install(ctx, s)
		if err == nil {
			return c.program(s, name), nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		progress("%s failed", s.activity)
		failures = append(failures, fmt.Errorf("%s: %w", s.activity, err))
	}
	return "", errors.Join(failures...)
}

// install fills a scratch folder under a file lock and then renames it. So callers in several processes do the work
// once, and an interrupted run leaves nothing that looks finished.
func (c cache) install(ctx context.Context, s source) error {
	if err := os.MkdirAll(string(c), 0o750); err != nil {
		return err
	}
	defer report(s.activity)()

	dir := filepath.Join(string(c), s.key)
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if exists(dir) {
		return nil
	}

	scratch := dir + ".partial"
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := s.fill(ctx, scratch); err != nil {
		return err
	}
	return os.Rename(scratch, dir)
}

// report announces an activity, and repeats it with the time taken until stop is called.
func report(activity string) (stop func()) {
	progress("%s (first run only)", activity)
	start, done := time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(15 * time.Second):
				progress("still %s, %s so far", activity, time.Since(start).Round(time.Second))
			}
		}
	}()
	return func() { close(done) }
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "toolchain: "+format+"\n", args...)
}
