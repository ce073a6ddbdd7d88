package realcoder

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Shell runs a script as a person would who is logged in to Coder's own CLI as the first Owner, and who answers every
// question with yes. It stops at the first command that fails, and returns what was printed.
func (c *Coder) Shell(ctx context.Context, script string) (string, error) {
	cmd := c.prepare(exec.CommandContext(ctx, "sh", "-ec", script), nil)
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(c.program)+":"+os.Getenv("PATH"),
		"CODER_URL="+c.URL, "CODER_SESSION_TOKEN="+c.session)
	cmd.Stdin = strings.NewReader("yes\n")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return string(output), nil
}
