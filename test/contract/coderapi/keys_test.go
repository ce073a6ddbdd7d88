package coderapi

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// licensedContract covers the key routes as an Owner. It may run on a Coder that is in use, so it changes nothing but
// keys of its own, which have a random name, and it deletes them.
func licensedContract(t *testing.T, url, token string) {
	for _, part := range []struct {
		name string
		test func(t *testing.T, owner caller, name string)
	}{
		{"key life", testKeyLife},
		{"key names", testKeyNames},
		{"key routing", testKeyRouting},
		{"handshake", testHandshake},
		{"allow list", testKeysUnderAnAllowList},
	} {
		t.Run(part.name, func(t *testing.T) {
			owner, name := caller{t, url, token}, "contract-"+strings.ToLower(rand.Text())
			t.Cleanup(func() {
				for _, key := range owner.keysNamed(name) {
					owner.delete(keysPath + "/" + key["id"].(string)).is(204)
				}
			})
			part.test(t, owner, name)
		})
	}
}

func (c caller) createKey(name string) reply {
	c.t.Helper()
	return c.post(keysPath, `{"name":"`+name+`","unknown_field":1}`)
}

// keysNamed lists the keys that have part in their name.
func (c caller) keysNamed(part string) []object {
	c.t.Helper()
	return slices.DeleteFunc(c.get(keysPath+"?limit=1").is(200).list(), func(key object) bool {
		return !strings.Contains(key["name"].(string), part)
	})
}

func testKeyLife(t *testing.T, c caller, name string) {
	feature := c.get("/api/v2/entitlements").is(200).object()["features"].(object)["aibridge"].(object)
	equal(t, "aibridge is enabled", feature["enabled"], true)
	equal(t, "keys at first", c.keysNamed(name), []object{})

	var want []object
	for _, name := range []string{name + "-b", name + "-a"} {
		key := c.createKey(name).is(201).object()
		secret := matches(t, "key", key["key"], `^[0-9A-Za-z]{43}$`)
		timeOf(t, key["created_at"])
		delete(key, "key")
		equal(t, "answer", key, object{
			"id": matches(t, "id", key["id"], uuidPattern), "name": name, "key_prefix": secret[:11],
			"created_at": key["created_at"],
		})
		want = append(want, key)
	}
	equal(t, "keys, oldest first", c.keysNamed(name), want)
	c.createKey(name+"-b").refusedName(400, "Key name must be unique.", "A key with this name already exists.")

	path := keysPath + "/" + want[0]["id"].(string)
	equal(t, "a delete's body", string(c.delete(path).is(204).body), "")
	c.delete(path).refused(404, notFound, "")
	equal(t, "keys after the delete", c.keysNamed(name), want[1:])
	c.createKey(name + "-b").is(201)
}

func testKeyNames(t *testing.T, c caller, name string) {
	longest := name + strings.Repeat("x", 64-len(name))
	for _, bad := range []string{
		longest + "x", name + "A", name + "_a", name + ".a", name + "--a", name + "-", "-" + name, " " + name,
	} {
		c.createKey(bad).refusedName(400, "Invalid key name.",
			"Must be 64 characters or fewer, lowercase letters, numbers, and non-consecutive hyphens, "+
				"cannot start or end with a hyphen.")
	}
	c.post(keysPath, "{}").refusedName(400, "Validation failed.", `Validation failed for tag "required" with value: ""`)
	c.post(keysPath, "{").refused(400, "Request body must be valid JSON.", "unexpected EOF")
	equal(t, "keys after the refusals", c.keysNamed(name), []object{})
	c.createKey(longest).is(201)
}

func testKeyRouting(t *testing.T, c caller, _ string) {
	c.with("").get(keysPath).is(401)
	wrongMethod := c.get(keysPath + "/" + noSuchID).is(405)
	equal(t, "Allow and body", []string{wrongMethod.header.Get("Allow"), string(wrongMethod.body)},
		[]string{http.MethodDelete, ""})
	c.delete(keysPath + "/").is(405)
	c.get(keysPath+"/x/y").refused(404, routeNotFound, "")
	c.delete(keysPath+"/not-a-uuid").refused(400, "Invalid key ID.", "invalid UUID length: 10")
	c.delete(keysPath+"/"+strings.Repeat("x", 36)).refused(400, "Invalid key ID.", "invalid UUID format")
}

func testHandshake(t *testing.T, c caller, name string) {
	key := c.createKey(name).is(201).object()
	gateway, header := c.with(""), "X-Coder-AI-Governance-Gateway-Key: "+key["key"].(string)
	gateway.get(servePath+"?version=1.0").refused(401, "AI Gateway key required.", "")
	for _, query := range []string{"", "?version=1.999"} {
		equal(t, "message", gateway.get(servePath+query, header).is(400).object()["message"],
			"Incompatible or unparsable version")
	}
	equal(t, "heartbeat after refused handshakes", c.keysNamed(name)[0]["last_heartbeat_at"], nil)

	c.delete(keysPath + "/" + key["id"].(string)).is(204)
	gateway.get(servePath, header).refused(401, "AI Gateway key invalid.", "")
}
