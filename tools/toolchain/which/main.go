// Command which prints the path of each program named, and fetches or builds it first if need be.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"coder-key-operator/tools/toolchain"
)

func main() {
	oldest := flag.Bool("oldest", false, "take the oldest release that we support")
	flag.Parse()
	find := toolchain.Path
	if *oldest {
		find = toolchain.OldestPath
	}
	if err := run(find, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "toolchain:", err)
		os.Exit(1)
	}
}

func run(find func(context.Context, string) (string, error), names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, name := range names {
		path, err := find(ctx, name)
		if err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}
