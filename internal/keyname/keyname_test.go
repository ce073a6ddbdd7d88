package keyname_test

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/keyname"
)

const (
	uid   = "3f6c1a52-8d0e-4b7a-9c11-5e2f7a90b4d3"
	owner = "3f6c1a528d0e4b7a9c115e2f7a90b4d3"
	stem  = "ck8s-" + owner + "-"
)

var ours = map[string]int64{stem + "0": 0, stem + "10": 10, stem + "9223372036854775807": math.MaxInt64}

// lookalikes are names that a person could give a key, and that must never make it ours to delete.
var lookalikes = []string{
	"", "ck8s-", "ck8s--0", stem, "ck8s-" + owner, owner + "-0", "x" + stem + "0", "CK8S-" + owner + "-0",
	stem + "00", stem + "01", stem + "-1", stem + "-0", stem + "+1", stem + "1-copy", stem + "1a", stem + "1_0",
	stem + "0x1",
	stem + "1 ", stem + "1\n", stem + "١", stem + "9223372036854775808",
	"ck8s-" + uid + "-0", "ck8s-" + owner[1:] + "-0", "ck8s-" + owner + "0-0", "ck8s-" + strings.ToUpper(owner) + "-0",
	"ck8s-" + owner[:15] + "g" + owner[16:] + "-0",
}

func TestOurNames(t *testing.T) {
	for name, serial := range ours {
		if got := keyname.OwnerOf(uid).Name(serial); got != name {
			t.Errorf("Name(%d) = %q, want %q", serial, got, name)
		}
		if got, ok := keyname.OwnerOf(uid).Serial(name); !ok || got != serial {
			t.Errorf("Serial(%q) = %d, %v", name, got, ok)
		}
		if _, ok := keyname.OwnerOf(types.UID("0" + uid[1:])).Serial(name); ok {
			t.Errorf("another object claims %q", name)
		}
	}
}

func TestLookalikesBelongToNobody(t *testing.T) {
	for _, name := range lookalikes {
		if got, _, ok := keyname.Parse(name); ok {
			t.Errorf("%q belongs to %s", name, got)
		}
		if _, ok := keyname.OwnerOf("").Serial(name); ok {
			t.Errorf("%q belongs to an object without a UID", name)
		}
	}
}

// FuzzParse compares Parse with the documented form, written another way.
func FuzzParse(f *testing.F) {
	for name := range ours {
		f.Add(name)
	}
	for _, name := range lookalikes {
		f.Add(name)
	}
	form := regexp.MustCompile(`^ck8s-[0-9a-f]{32}-(0|[1-9][0-9]*)$`)
	f.Fuzz(func(t *testing.T, name string) {
		want := false
		if match := form.FindStringSubmatch(name); match != nil {
			_, err := strconv.ParseInt(match[1], 10, 64)
			want = err == nil
		}
		owner, serial, ok := keyname.Parse(name)
		if ok != want || ok && owner.Name(serial) != name {
			t.Errorf("Parse(%q) = %q, %d, %v; want ok = %v", name, owner, serial, ok, want)
		}
	})
}

// FuzzName checks that Coder accepts every name, and that it leads back to its object and serial.
func FuzzName(f *testing.F) {
	f.Add([]byte{}, int64(0))
	f.Add([]byte("0123456789abcdef"), int64(math.MaxInt64))
	codersRule := regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	f.Fuzz(func(t *testing.T, random []byte, serial int64) {
		var id uuid.UUID
		copy(id[:], random)
		serial &= math.MaxInt64
		owner := keyname.OwnerOf(types.UID(id.String()))
		name := owner.Name(serial)
		if len(name) > 64 || !codersRule.MatchString(name) {
			t.Errorf("Coder would refuse %q", name)
		}
		if got, ok := owner.Serial(name); !ok || got != serial {
			t.Errorf("Serial(%q) = %d, %v", name, got, ok)
		}
	})
}
