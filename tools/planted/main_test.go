package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestEveryBugCanStillBePlanted(t *testing.T) {
	for _, b := range bugs {
		files, err := plant("../..", []bug{b})
		if err != nil {
			t.Error(err)
		}
		for path, text := range files {
			if _, err := parser.ParseFile(token.NewFileSet(), path, text, 0); err != nil {
				t.Errorf("%s: %v", b.safeguard, err)
			}
		}
	}
}

func TestTextThatIsMissingRepeatedOrInNoFunctionIsAnError(t *testing.T) {
	for _, old := range []string{"no such text", "return", "type writeTrouble"} {
		if _, err := plant("../..", []bug{{file: steps, old: old}}); err == nil {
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
