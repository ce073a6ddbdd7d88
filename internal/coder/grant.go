package coder

import (
	"slices"

	json "github.com/go-json-experiment/json/v1"
)

// Grant is what a token may do, within the rights of its user.
type Grant struct {
	Scopes    []string  `json:"scopes,omitempty"`
	AllowList []Allowed `json:"allow_list,omitempty"`
}

// Allowed is an entry of an allow list: type:id, where either part may be *.
type Allowed string

// UnmarshalJSON reads both forms in which Coder writes an entry. Only the string is accepted everywhere.
func (a *Allowed) UnmarshalJSON(data []byte) error {
	var entry struct{ Type, ID string }
	if json.Unmarshal(data, &entry) != nil {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Allowed(entry.Type + ":" + entry.ID)
	return nil
}

// IsNarrow reports whether the token may do less than its user.
func (g Grant) IsNarrow() bool {
	return (len(g.Scopes) > 0 && !slices.Contains(g.Scopes, "coder:all")) ||
		(len(g.AllowList) > 0 && !slices.Contains(g.AllowList, "*:*"))
}
