//go:build coder

package coderapi

import (
	"os"
	"strings"
	"testing"

	"coder-key-operator/test/realcoder"
)

type realCoder struct{ *realcoder.Coder }

func (r realCoder) addUser(t *testing.T, name string) caller {
	token, err := r.AddUser(t.Context(), name)
	must(t, err)
	return caller{t, r.URL, token}
}

func (r realCoder) setOwner(t *testing.T, name string, owner bool) {
	must(t, r.SetOwner(t.Context(), name, owner))
}

func (r realCoder) suspend(t *testing.T, name string) error { return r.Suspend(t.Context(), name) }

func TestRealCoder(t *testing.T) {
	t.Run("unlicensed", func(t *testing.T) {
		coder, err := realcoder.Start(t.Context(), "--redirect-to-access-url")
		must(t, err)
		defer coder.Stop()
		unlicensedContract(t, realCoder{coder})
	})

	// Never CODER_URL: a developer's shell may point at a deployment that they did not mean to test.
	url := strings.TrimSpace(os.Getenv("LICENSED_CODER_URL"))
	token := strings.TrimSpace(os.Getenv("LICENSED_CODER_TOKEN"))
	switch {
	case url == "" && token == "":
		t.Log("The key routes were not tested on a real Coder. For that, set LICENSED_CODER_URL and " +
			"LICENSED_CODER_TOKEN (an Owner's).")
	case url == "" || token == "":
		t.Error("Set both LICENSED_CODER_URL and LICENSED_CODER_TOKEN, or neither.")
	default:
		t.Run("licensed", func(t *testing.T) { licensedContract(t, strings.TrimRight(url, "/"), token) })
	}
}
