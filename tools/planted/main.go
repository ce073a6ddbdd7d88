// Command planted removes the operator's safeguards one at a time, and fails unless the simulation's tests catch each.
// It changes no file: the compiler is given an overlay. Run it in the checkout's top folder.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

func main() {
	only := regexp.MustCompile("")
	flag.TextVar(only, "only", regexp.MustCompile(""), "remove only the safeguards whose names match this expression")
	flag.Parse()
	if err := run(only); err != nil {
		fmt.Fprintln(os.Stderr, "planted:", err)
		os.Exit(1)
	}
}

func run(only *regexp.Regexp) error {
	begun := time.Now()
	fmt.Println("Testing the code as it is...")
	if output, err := simulate(); err != nil {
		return fmt.Errorf("the simulation fails with no bug planted: %w\n%s", err, output)
	}
	var planted, caught int
	for _, b := range bugs {
		if !only.MatchString(b.safeguard) {
			continue
		}
		planted++
		found, err := b.try()
		if err != nil {
			fmt.Printf("%-44s NOT CAUGHT: %v\n", b.safeguard, err)
			continue
		}
		caught++
		fmt.Printf("%-44s %.160s\n%44s in %s\n", b.safeguard, found.violation, "", found.test)
	}
	fmt.Printf("\n%d of %d planted bugs caught in %s\n", caught, planted, time.Since(begun).Round(time.Second))
	if planted == 0 {
		return errors.New("no safeguard matches -only")
	}
	if caught < planted {
		return errors.New("not every bug was caught")
	}
	return nil
}

// plant returns the path of the bug's file, and that file's text with the bug in it.
func (b bug) plant(root string) (path, text string, err error) {
	path = filepath.Join(root, "internal", b.file)
	source, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	if count := strings.Count(string(source), b.old); count != 1 {
		return "", "", fmt.Errorf("%s holds %q %d times, and must hold it once", path, b.old, count)
	}
	return path, strings.Replace(string(source), b.old, b.new, 1), nil
}

// try runs the simulation with the bug planted.
func (b bug) try() (catch, error) {
	path, text, err := b.plant(".")
	if err != nil {
		return catch{}, err
	}
	dir, err := os.MkdirTemp("", "planted")
	if err != nil {
		return catch{}, err
	}
	defer os.RemoveAll(dir)
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: mutant}})
	err = errors.Join(err, os.WriteFile(mutant, []byte(text), 0o600), os.WriteFile(overlay, replacements, 0o600))
	if err != nil {
		return catch{}, err
	}
	output, err := simulate("-overlay", overlay)
	if err == nil {
		return catch{}, errors.New("the simulation passes")
	}
	return catchIn(output)
}

// simulate runs the simulation's tests up to the first failure. Vet would object to a condition that is always false,
// and a scenario fails on any change of behaviour, whether or not it breaks a promise.
func simulate(flags ...string) (string, error) {
	command := exec.Command("go", "test", "-vet=off", "-failfast", "-skip=Scenarios")
	command.Args = append(append(command.Args, flags...), "./test/simulation", "-shrink=false")
	output, err := command.CombinedOutput()
	return string(output), err
}

// catch is a broken promise, and the test that saw it.
type catch struct{ test, violation string }

var brokenPromise = regexp.MustCompile(`--- FAIL: (\S+) .*\n\s+\S+\.go:\d+: (P[1-7]: .*)`)

// catchIn accepts only a broken promise. A compile error, a panic or any other failure is no catch.
func catchIn(output string) (catch, error) {
	match := brokenPromise.FindStringSubmatch(output)
	if match == nil {
		return catch{}, fmt.Errorf("the test fails, but names no broken promise:\n%s", output)
	}
	return catch{match[1], match[2]}, nil
}
