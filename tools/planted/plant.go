package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
)

// switchVariable names, in the environment, the one bug that is on. So all are planted in a single build.
const switchVariable = "PLANTED_BUG"

// plant returns the text of each file that has to change or be added, by path.
func plant(root string, bugs []bug) (map[string]string, error) {
	files, byPath := map[string]string{}, map[string][]bug{}
	for _, b := range bugs {
		path := filepath.Join(root, "internal", b.file)
		byPath[path] = append(byPath[path], b)
	}
	for path, bugs := range byPath {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
		if err != nil {
			return nil, err
		}
		if files[path], err = plantIn(file, string(source), bugs); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(
			"package %s\n\nimport \"os\"\n\nvar plantedBug = os.Getenv(%q)\n", file.Name, switchVariable)
	}
	return files, nil
}

// plantIn starts each bug's function with a faulty copy of its body, which runs instead if the bug is on.
func plantIn(file *ast.File, source string, bugs []bug) (string, error) {
	for _, b := range bugs {
		if count := strings.Count(source, b.old); count != 1 {
			return "", fmt.Errorf("%s: the file holds %q %d times, and must hold it once", b.safeguard, b.old, count)
		}
	}
	text := func(from, to token.Pos) string { return source[from-file.FileStart : to-file.FileStart] }
	var planted strings.Builder
	copied, left := file.FileStart, len(bugs)
	for _, declaration := range file.Decls {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok {
			continue
		}
		planted.WriteString(text(copied, function.Body.Lbrace+1))
		copied = function.Body.Lbrace + 1
		results, body := text(function.Type.Params.End(), function.Body.Pos()), text(copied-1, function.End())
		for _, b := range bugs {
			if !strings.Contains(body, b.old) {
				continue
			}
			call := "func()" + results + strings.Replace(body, b.old, b.new, 1) + "()"
			if left--; function.Type.Results == nil {
				call += "; return"
			} else {
				call = "return " + call
			}
			fmt.Fprintf(&planted, "if plantedBug == %q { %s };", b.safeguard, call)
		}
	}
	if left > 0 {
		return "", fmt.Errorf("%d bugs lie outside every function's body", left)
	}
	return planted.String() + text(copied, file.FileEnd), nil
}
