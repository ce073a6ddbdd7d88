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
	"slices"
	"strconv"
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
	chosen := slices.DeleteFunc(slices.Clone(bugs), func(b bug) bool { return !only.MatchString(b.safeguard) })
	if len(chosen) == 0 {
		return errors.New("no safeguard matches -only")
	}
	dir, err := os.MkdirTemp("", "planted")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary, err := build(dir, chosen)
	if err != nil {
		return err
	}
	fmt.Println("Testing the code as it is...")
	if output, err := simulate(binary, ""); err != nil {
		return fmt.Errorf("the simulation fails with no bug on: %w\n%s", err, output)
	}
	var caught int
	for _, b := range chosen {
		found, err := b.try(binary)
		if err != nil {
			fmt.Printf("%-44s NOT CAUGHT: %v\n", b.safeguard, err)
			continue
		}
		caught++
		fmt.Printf("%-44s %.160s\n%44s in %s\n", b.safeguard, found.violation, "", found.test)
	}
	fmt.Printf("\n%d of %d planted bugs caught in %s\n", caught, len(chosen), time.Since(begun).Round(time.Second))
	if caught < len(chosen) {
		return errors.New("not every bug was caught")
	}
	return nil
}

// build compiles the simulation's tests into dir, with the bugs planted. Vet would object to their conditions.
func build(dir string, bugs []bug) (binary string, err error) {
	files, err := plant(".", bugs)
	if err != nil {
		return "", err
	}
	replacements := map[string]string{}
	for path, text := range files {
		replacements[path] = filepath.Join(dir, strconv.Itoa(len(replacements))+".go")
		if err := os.WriteFile(replacements[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	binary, overlay := filepath.Join(dir, "simulation.test"), filepath.Join(dir, "overlay.json")
	encoded, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	if err = errors.Join(err, os.WriteFile(overlay, encoded, 0o600)); err != nil {
		return "", err
	}
	command := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, "./test/simulation")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the simulation: %w\n%s", err, output)
	}
	return binary, nil
}

// try runs the simulation with the bug on.
func (b bug) try(binary string) (catch, error) {
	output, err := simulate(binary, b.safeguard)
	if err == nil {
		return catch{}, errors.New("the simulation passes")
	}
	return catchIn(output)
}

// simulate runs the tests up to the first failure. It leaves out the scenarios, which fail on any change of behaviour,
// whether or not it breaks a promise.
func simulate(binary, safeguard string) (string, error) {
	command := exec.Command(binary, "-test.failfast", "-test.skip=Scenarios", "-shrink=false")
	command.Dir, command.Env = "test/simulation", append(os.Environ(), switchVariable+"="+safeguard)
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
