// Command demo shows a key's whole life, on a real Kubernetes control plane with a simulated Coder. With -sandbox it
// leaves that set-up running instead.
package main

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	sandbox := flag.Bool("sandbox", false, "keep the set-up running until Ctrl-C")
	flag.Parse()
	script := runDemo
	if *sandbox {
		script = runSandbox
	}

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := play(interrupted, script, os.Stderr)
	stop()
	os.Exit(status)
}
