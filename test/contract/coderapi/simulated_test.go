package coderapi

import (
	"net/http/httptest"
	"testing"

	"coder-key-operator/test/fake/codersim"
)

type simulated struct {
	coder *codersim.Server
	url   string
}

func simulate(t *testing.T, options codersim.Options) simulated {
	options.RateLimit = codersim.DefaultRateLimit
	coder := codersim.New(options)
	server := httptest.NewServer(coder)
	t.Cleanup(server.Close)
	coder.SetRedirect(server.URL)
	return simulated{coder, server.URL}
}

func (s simulated) addUser(t *testing.T, name string) caller {
	s.coder.AddUser(name, codersim.Member)
	return caller{t, s.url, s.coder.LogIn(name).Value}
}

func (s simulated) setOwner(_ *testing.T, name string, owner bool) {
	s.coder.SetRole(name, map[bool]codersim.Role{true: codersim.Owner, false: codersim.Member}[owner])
}

func (s simulated) suspend(_ *testing.T, name string) error { return s.coder.SetSuspended(name, true) }

func TestSimulatedUnlicensedCoder(t *testing.T) {
	unlicensedContract(t, simulate(t, codersim.Options{Unlicensed: true}))
}

func TestSimulatedLicensedCoder(t *testing.T) {
	s := simulate(t, codersim.Options{})
	theirs := s.coder.AddKey("contract-someone-elses")
	licensedContract(t, s.url, addOwner(t, s, "admin").token)
	equal(t, "the keys that the suite leaves", s.coder.Keys(), []codersim.Key{theirs})
}

// This is not part of licensedContract, which must add no user to a real deployment.
func TestSimulatedKeyRoutesCheckTheRoleAfterTheRequestsShape(t *testing.T) {
	member := simulate(t, codersim.Options{}).addUser(t, "member")
	member.post(keysPath, "{}").is(400)
	member.delete(keysPath + "/not-a-uuid").is(400)
	for _, r := range []reply{member.get(keysPath), member.createKey("Bad"), member.delete(keysPath + "/" + noSuchID)} {
		r.refused(403, "Forbidden.",
			"You don't have permission to view this content. If you believe this is a mistake, "+
				"please contact your administrator or try signing in with different credentials.")
	}
}
