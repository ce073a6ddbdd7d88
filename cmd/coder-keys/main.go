// Command coder-keys is the operator for Coder AI Gateway keys, and its command line.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"coder-key-operator/internal/cli"
	"coder-key-operator/internal/operator"
)

func main() {
	os.Exit(cli.Main(signals.SetupSignalHandler(), operator.NewCommand()))
}
