// Package keyname builds and parses the names of the keys and tokens that the operator makes in Coder.
// Coder records no creator, so the name is the only proof that something is ours.
package keyname

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

const prefix = "ck8s-"

// Owner is the UID of a Kubernetes object, without dashes.
type Owner string

// OwnerOf returns the Owner for an object's UID.
func OwnerOf(uid types.UID) Owner { return Owner(strings.ReplaceAll(string(uid), "-", "")) }

// Name returns ck8s-<owner>-<serial>.
func (o Owner) Name(serial int64) string {
	return prefix + string(o) + "-" + strconv.FormatInt(serial, 10)
}

// Serial returns the serial in name, if name is one of o's.
func (o Owner) Serial(name string) (serial int64, ok bool) {
	owner, serial, ok := Parse(name)
	return serial, ok && owner == o
}

// Parse accepts exactly the names that Name can return for a UUID and a serial of 0 or more.
func Parse(name string) (owner Owner, serial int64, ok bool) {
	rest, prefixed := strings.CutPrefix(name, prefix)
	uid, digits, _ := strings.Cut(rest, "-")
	if !prefixed || len(uid) != 32 || strings.Trim(uid, "0123456789abcdef") != "" {
		return "", 0, false
	}
	serial, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || serial < 0 || strconv.FormatInt(serial, 10) != digits {
		return "", 0, false
	}
	return Owner(uid), serial, true
}
