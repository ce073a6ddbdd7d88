package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestEveryBugCanStillBePlanted(t *testing.T) {
	for _, b := range bugs {
		path, text, err := b.plant("../..")
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), path, text, 0)
		}
		if err != nil {
			t.Errorf("%s: %v", b.safeguard, err)
		}
	}
}

func TestTextThatIsMissingOrRepeatedIsAnError(t *testing.T) {
	for _, old := range []string{"no such text", "return"} {
		if _, _, err := (bug{file: steps, old: old}).plant("../.."); err == nil {
			t.Errorf("%q was replaced", old)
		}
	}
}

func TestOnlyABrokenPromiseIsACatch(t *testing.T) {
	const failed = "--- FAIL: TestA (0.01s)\n    --- FAIL: TestA/b (0.01s)\n        simulation_test.go:9: "
	for output, want := range map[string]catch{
		failed + "P2: a leak\n":                            {"TestA/b", "P2: a leak"},
		failed + "panic: nil pointer\n":                    {},
		failed + "no history reached \"crash\"\n":          {},
		"mutant.go:3:1: undefined: x\nFAIL [build failed]": {},
	} {
		if got, err := catchIn(output); got != want || (err != nil) != (want == catch{}) {
			t.Errorf("%q: got %v and %v, want %v", output, got, err, want)
		}
	}
}
