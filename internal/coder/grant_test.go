package coder_test

import (
	"strings"
	"testing"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
	"coder-key-operator/test/fake/codersim"
)

func TestBothFormsOfAnAllowListAreRead(t *testing.T) {
	const grant = `,"scopes":["coder:all"],"allow_list":["api_key:*",{"type":"user","id":"` + keyID + `"}]}`
	own, _ := getToken.try(t, answering(200, strings.Replace(ownToken, "}", grant, 1)))
	equal(t, "allow list", own.(coder.Token).AllowList, []coder.Allowed{"api_key:*", "user:" + keyID})
	equal(t, "narrow", own.(coder.Token).IsNarrow(), true)
}

func TestASuccessorIsNeverWider(t *testing.T) {
	for name, test := range map[string]struct {
		grant    codersim.Grant
		me, mint coder.Kind
	}{
		"all it needs": {grant: codersim.Grant{AllowList: []string{"ai_gateway_key:*", "api_key:*", "user:*"}}},
		"scopes":       {grant: codersim.Grant{Scopes: []string{"api_key:*", "user:*"}}},
		"no tokens":    {codersim.Grant{AllowList: []string{"ai_gateway_key:*", "user:*"}}, 0, coder.TooNarrow},
		"only keys":    {codersim.Grant{AllowList: []string{"ai_gateway_key:*"}}, coder.TooNarrow, coder.TooNarrow},
	} {
		sim, c := simulated()
		supplied := sim.AddNarrowToken("admin", "narrow", time.Hour, test.grant)
		c = c.WithToken(redact.Secret(supplied.Value))
		me.expect(t, c, test.me, "")
		_, err := c.CreateToken(t.Context(), mintedName, time.Hour)
		equal(t, name+": minting", coder.Classify(err).Kind, test.mint)
		newest := sim.Tokens()[len(sim.Tokens())-1]
		equal(t, name+": minted", newest.Minted, test.mint == 0)
		equal(t, name+": the newest token's grant", newest.Grant, supplied.Grant)
	}
}

func TestAUsernameStaysOneWordOfACommand(t *testing.T) {
	for _, user := range []string{"", "a; reboot", "--help", "[redacted]"} {
		equal(t, user, coder.OffSwitch(user), coder.OffSwitch("USER"))
	}
	equal(t, "a plain name", coder.OffSwitch("coder-keys")[1], "coder users suspend coder-keys")
}
