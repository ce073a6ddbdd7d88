package v1alpha1

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The schema refuses all that Go cannot decode, but an older one did not. One such object must not fail the list or
// the watch that brings all others, so it decodes as far as it can, and says what is missing.

// UnmarshalJSON leaves out the fields that cannot be decoded, and names them in Undecodable.
func (k *CoderAIGatewayKey) UnmarshalJSON(data []byte) (err error) {
	type plain CoderAIGatewayKey
	k.Undecodable, err = decode(data, (*plain)(k))
	return err
}

// UnmarshalJSON leaves out the fields that cannot be decoded, and names them in Undecodable.
func (c *CoderControlPlane) UnmarshalJSON(data []byte) (err error) {
	type plain CoderControlPlane
	c.Undecodable, err = decode(data, (*plain)(c))
	return err
}

// UndecodableFields returns Undecodable for an object of this API, and "" for any other.
func UndecodableFields(object any) string {
	switch object := object.(type) {
	case *CoderAIGatewayKey:
		return object.Undecodable
	case *CoderControlPlane:
		return object.Undecodable
	}
	return ""
}

func decode[T any](data []byte, into *T) (undecodable string, err error) {
	if json.Unmarshal(data, into) == nil {
		return "", nil
	}
	*into = *new(T)
	var sections map[string]jsontext.Value
	if err := json.Unmarshal(data, &sections); err != nil {
		return "", err
	}
	var faults []string
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		var fields map[string]jsontext.Value
		if json.Unmarshal(sections[section], &fields) != nil {
			if err := decodeOnly(section, sections[section], into); err != nil {
				return "", err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			field := map[string]jsontext.Value{name: fields[name]}
			// The trial keeps half of a field out of the object.
			if err := decodeOnly(section, field, new(T)); err != nil {
				faults = append(faults, fmt.Sprintf("%s.%s (%.200s)", section, name, err))
			} else if err := decodeOnly(section, field, into); err != nil {
				return "", err
			}
		}
	}
	return strings.Join(faults, ", "), nil
}

func decodeOnly(section string, value, into any) error {
	data, err := json.Marshal(map[string]any{section: value})
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into, rounding)
}

// The API server takes a number that is nearly whole for an integer. Only a CEL rule on each field could refuse it,
// at a cost to every write.
var rounding = json.WithUnmarshalers(
	json.JoinUnmarshalers(json.UnmarshalFunc(round[int32]), json.UnmarshalFunc(round[int64])))

func round[T int32 | int64](data []byte, into *T) error {
	var number float64
	if !bytes.ContainsAny(data, ".eE") || json.Unmarshal(data, &number) != nil {
		return json.Unmarshal(data, into)
	}
	return json.Unmarshal(fmt.Appendf(nil, "%.0f", number), into)
}
