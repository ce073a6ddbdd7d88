package coderapi

import (
	"encoding/json"
	"testing"
	"time"
)

// narrow returns a caller with a new token, which has these values under "scopes" or "allow_list".
func (c caller) narrow(field string, values ...string) caller {
	c.t.Helper()
	body, err := json.Marshal(object{"lifetime": time.Hour, field: values})
	must(c.t, err)
	return c.with(c.post(tokensPath, string(body)).is(201).object()["key"].(string))
}

func testAllowLists(t *testing.T, d deployment) {
	owner := addOwner(t, d, "allow-lists")

	userless := owner.narrow("allow_list", "ai_gateway_key:*", "api_key:*")
	for _, r := range []reply{
		userless.get(userPath), userless.get(userless.record()), userless.post(tokensPath, "{}"),
	} {
		r.refused(404, notFound, "")
	}

	tokenless := owner.narrow("allow_list", "ai_gateway_key:*", "user:*")
	tokenless.get(userPath).is(200)
	tokenless.get(tokensPath + "/tokenconfig").is(200)
	tokenless.get(tokenless.record()).refused(404, notFound, "")
	tokenless.delete(tokenless.record()).refused(404, notFound, "")
	equal(t, "the tokens that it sees", len(tokenless.get(tokensPath).is(200).list()), 0)
	equal(t, "minting", tokenless.post(tokensPath, "{}").is(500).object()["message"], "Failed to create API key.")

	id := owner.get(userPath).is(200).object()["id"].(string)
	enough := owner.narrow("allow_list", "user:"+id, "api_key:*", "ai_gateway_key:*")
	equal(t, "its allow list", enough.get(enough.record()).is(200).object()["allow_list"],
		[]any{"ai_gateway_key:*", "api_key:*", "user:" + id})
	successor := enough.mint("wider", time.Hour)
	equal(t, "that of a successor which asks for none", enough.get(successor.record()).is(200).object()["allow_list"],
		[]any{"*:*"})
	enough.delete(successor.record()).is(204)
}

func testScopes(t *testing.T, d deployment) {
	owner := addOwner(t, d, "scopes")
	owner.narrow("scopes", "workspace:read").get(userPath).refused(404, notFound, "")
	scoped := owner.narrow("scopes", "api_key:*", "user:*")
	equal(t, "its scopes", scoped.get(scoped.record()).is(200).object()["scopes"], []any{"api_key:*", "user:*"})
}

func testKeysUnderAnAllowList(t *testing.T, owner caller, name string) {
	allowed, other := owner.narrow("allow_list", "ai_gateway_key:*"), owner.narrow("allow_list", "user:*")
	t.Cleanup(func() {
		owner.delete(allowed.record()).is(204)
		owner.delete(other.record()).is(204)
	})
	allowed.createKey(name).is(201)
	equal(t, "keys", len(allowed.keysNamed(name)), 1)
	other.get(keysPath).is(403)
}
