package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

type schema = apiextensionsv1.JSONSchemaProps

const soundTime = `"2027-01-02T03:04:05.000000Z"`

// oddValues are, for each type and format whose values Go can fail to decode, some at the edge of what it allows.
var oddValues = map[string][]string{
	"integer/int64": oddNumbers,
	"integer/int32": oddNumbers,
	"string/date-time": {
		`"2027-01-02t03:04:05.000000Z"`, `"2027-01-02T03:04:05.000000z"`, `"2027-01-02T03:04:05x000000Z"`,
		`"2027-01-02T03:04:05Z"`, `"2027-01-02T03:04:05.1Z"`, `"2027-01-02T03:04:05.0000000001Z"`,
		`"2027-01-02T03:04:05.000000+99:99"`, `"2027-01-02T03:04:05.000000ZTmore"`, `"2027-01-02T23:59:60.000000Z"`,
		`"2027-02-30T03:04:05.000000Z"`, `"2027-01-02T24:00:00.000000Z"`, `"9999-12-31T23:59:59.000000-10:00"`,
		`"0001-01-01T00:00:00.000000Z"`, `"2027-01-02"`, `""`,
	},
}

var oddNumbers = []string{
	"3600.000000001", "3599.999999999", "3600.0", "3.6e3", "1e-12", "2147483648", "-2147483649",
	"9223372036854775807", "9223372036854775808", "-9223372036854775809", "1e19",
}

// A leaf is a field with no fields of its own.
type leaf struct {
	path   string
	schema schema
	// place returns the least document that has a value at this leaf.
	place func(value any) any
}

func leavesOf(l leaf) (leaves []leaf) {
	descend := func(name string, child schema, wrap func(any) any) {
		leaves = append(leaves, leavesOf(leaf{l.path + name, child, func(v any) any { return l.place(wrap(v)) }})...)
	}
	switch s := l.schema; {
	case s.Items != nil:
		descend("[]", *s.Items.Schema, func(v any) any { return []any{v} })
	case s.AdditionalProperties != nil:
		descend(".a", *s.AdditionalProperties.Schema, func(v any) any { return map[string]any{"a": v} })
	case s.Type == "object":
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			descend("."+name, s.Properties[name], func(v any) any {
				fields := requiredFields(s)
				fields[name] = v
				return fields
			})
		}
	default:
		return []leaf{l}
	}
	return leaves
}

func requiredFields(s schema) map[string]any {
	fields := map[string]any{}
	for _, name := range s.Required {
		fields[name] = soundValue(s.Properties[name])
	}
	return fields
}

func soundValue(s schema) any {
	switch {
	case s.Default != nil:
		return s.Default
	case len(s.Enum) > 0:
		return s.Enum[0]
	case s.Format == "date-time":
		return json.RawMessage(soundTime)
	}
	return map[string]any{
		"string": "a", "integer": 1, "boolean": true, "array": []any{}, "object": requiredFields(s),
	}[s.Type]
}

func (s *scene) crdFile(plural string) []byte {
	text, err := os.ReadFile(filepath.Join(s.Cluster.Root, "config", "crd", "bases", "coder.com_"+plural+".yaml"))
	s.Must(err)
	return text
}

func TestTheSchemaAcceptsOnlyWhatGoCanDecodeAndWriteBack(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	s.create()
	s.CreateControlPlane()
	for plural, stored := range map[string]client.Object{
		"coderaigatewaykeys": s.Key(name), "codercontrolplanes": s.ControlPlane(),
	} {
		var crd apiextensionsv1.CustomResourceDefinition
		s.Must(yaml.Unmarshal(s.crdFile(plural), &crd))
		root := *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		root.Required = nil
		for _, l := range leavesOf(leaf{schema: root, place: func(v any) any { return v }}) {
			if form := l.schema.Type + "/" + l.schema.Format; form != "string/" && form != "boolean/" {
				s.tryOddValues(stored, l, oddValues[form])
			}
		}
	}
}

func (s *scene) tryOddValues(stored client.Object, l leaf, values []string) {
	if len(values) == 0 {
		s.t.Errorf("%s has a type or format for which oddValues lacks an entry", l.path)
	}
	write := func(document any) (client.Object, error) {
		object := stored.DeepCopyObject().(client.Object)
		encoded, err := json.Marshal(document)
		s.Must(err)
		patch := client.RawPatch(types.MergePatchType, encoded)
		if strings.HasPrefix(l.path, ".status") {
			return object, s.Client.Status().Patch(s.t.Context(), object, patch, client.DryRunAll)
		}
		return object, s.Client.Patch(s.t.Context(), object, patch, client.DryRunAll)
	}
	place := func(value any) any {
		document := l.place(value).(map[string]any)
		if spec, ok := document["spec"].(map[string]any); ok {
			delete(spec, "controlPlaneRef") // They are immutable.
			delete(spec, "secretName")
		}
		return document
	}
	if _, err := write(place(soundValue(l.schema))); err != nil {
		s.t.Errorf("%s refuses a sound value: %v", l.path, err)
	}
	for _, value := range values {
		object, err := write(place(json.RawMessage(value)))
		if err != nil {
			says(s.t, err.Error(), "is invalid")
		} else if fields := v1alpha1.UndecodableFields(object); fields != "" {
			s.t.Errorf("%s accepts %s, which is undecodable: %s", l.path, value, fields)
		} else if err := s.Client.Status().Update(s.t.Context(), object, client.DryRunAll); err != nil {
			s.t.Errorf("%s accepts %s, which cannot be written back: %v", l.path, value, err)
		}
	}
}

func TestTheCRDsHoldNothingThatFluxWouldSubstitute(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	for _, plural := range []string{"coderaigatewaykeys", "codercontrolplanes"} {
		found := regexp.MustCompile(`\$[\w{$].*`).FindAllString(string(s.crdFile(plural)), -1)
		equal(t, fmt.Sprint("variables in ", plural), found, nil)
	}
}
