// Command schema narrows the CRDs that controller-gen wrote, so that the API server accepts only what Go can decode
// and write back. It walks the Go types, so a new field needs no marker.
package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
)

// The format date-time allows much that Go does not parse, and times that Go cannot write back: its zero time, and
// those which an offset carries into another millennium.
const (
	toSeconds = `^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d`
	time      = toSeconds + `(\.\d+)?Z$`
	microTime = toSeconds + `\.\d{6}Z$`
)

const labelValue = `^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`

type node = map[string]any

func main() {
	for file, kind := range map[string]reflect.Type{
		"coder.com_coderaigatewaykeys.yaml": reflect.TypeFor[v1alpha1.CoderAIGatewayKey](),
		"coder.com_codercontrolplanes.yaml": reflect.TypeFor[v1alpha1.CoderControlPlane](),
	} {
		if err := rewrite(filepath.Join("config", "crd", "bases", file), kind); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(1)
		}
	}
}

func rewrite(file string, kind reflect.Type) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd node
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return fmt.Errorf("reading %s: %w", file, err)
	}
	versions, _ := child(crd, "spec")["versions"].([]any)
	for _, version := range versions {
		narrow(child(version, "schema", "openAPIV3Schema"), kind)
	}
	if text, err = yaml.Marshal(crd); err != nil {
		return err
	}
	return os.WriteFile(file, append([]byte("---\n"), text...), 0o600)
}

// child returns nil if there is none.
func child(parent any, path ...string) node {
	found, _ := parent.(node)
	for _, name := range path {
		found, _ = found[name].(node)
	}
	return found
}

func narrow(schema node, t reflect.Type) {
	switch {
	case schema == nil:
	case t == reflect.TypeFor[metav1.Time]():
		schema["pattern"] = time
	case t == reflect.TypeFor[metav1.MicroTime]():
		schema["pattern"] = microTime
	case schema["format"] == "int32": // The format alone bounds nothing.
		schema["minimum"] = cmp.Or(schema["minimum"], any(math.MinInt32))
		schema["maximum"] = cmp.Or(schema["maximum"], any(math.MaxInt32))
	case t.Kind() == reflect.Pointer:
		narrow(schema, t.Elem())
	case t.Kind() == reflect.Slice:
		narrow(child(schema, "items"), t.Elem())
	case t.Kind() == reflect.Map:
		narrow(child(schema, "additionalProperties"), t.Elem())
	case t.Kind() == reflect.Struct:
		narrowFields(schema, t)
	}
}

func narrowFields(schema node, t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			narrow(schema, field.Type)
			continue
		}
		narrow(child(schema, "properties", name), field.Type)
	}
	// No marker reaches the values of a map.
	if values := child(schema, "properties", "labels", "additionalProperties"); values != nil {
		values["maxLength"], values["pattern"] = validation.LabelValueMaxLength, labelValue
	}
}
