package main

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"os"
	"runtime/debug"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// writeSBOM lists, in CycloneDX, the modules that the linker put in a binary. It has no time and no serial number, so
// that it is as reproducible as the binary.
func writeSBOM(file, binary, version string) error {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return err
	}
	components := []cdx.Component{library(&debug.Module{Path: "stdlib", Version: info.GoVersion})}
	for _, module := range info.Deps {
		components = append(components, library(cmp.Or(module.Replace, module)))
	}
	bom := cdx.NewBOM()
	bom.Components = &components
	bom.Metadata = &cdx.Metadata{
		Component: &cdx.Component{Type: cdx.ComponentTypeApplication, Name: "coder-keys", Version: version},
	}
	var text bytes.Buffer
	// Scanners lag behind the newest version of the format.
	encoder := cdx.NewBOMEncoder(&text, cdx.BOMFileFormatJSON).SetPretty(true)
	if err := encoder.EncodeVersion(bom, cdx.SpecVersion1_5); err != nil {
		return err
	}
	return os.WriteFile(file, text.Bytes(), 0o644)
}

func library(module *debug.Module) cdx.Component {
	url := "pkg:golang/" + module.Path + "@" + strings.ReplaceAll(strings.TrimPrefix(module.Version, "go"), "+", "%2B")
	return cdx.Component{
		Type: cdx.ComponentTypeLibrary, BOMRef: url, PackageURL: url, Name: module.Path, Version: module.Version,
	}
}
