// Command coder-keys is the operator for Coder AI Gateway keys, and its command line.
package main

import (
	"context"
	"os"

	"coder-key-operator/internal/cli"
	"coder-key-operator/internal/operator"
)

func main() {
	os.Exit(cli.Main(context.Background(), operator.NewCommand(cli.Release())))
}
