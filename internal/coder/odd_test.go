package coder_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"coder-key-operator/internal/coder"
)

func TestAnOddFieldCostsOnlyItself(t *testing.T) {
	sound := coder.Key{ID: keyID, Name: keyName, Prefix: keyPrefix, CreatedAt: now.Add(123456 * time.Microsecond)}
	with := func(field, value string) string {
		var fields map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(listedKey), &fields))
		fields[field] = json.RawMessage(value)
		entry, err := json.Marshal(fields)
		must(t, err)
		return string(entry)
	}
	for entry, change := range map[string]func(*coder.Key){
		with("id", "7"):                            func(k *coder.Key) { k.ID = "" },
		with("id", `"../users"`):                   func(k *coder.Key) { k.ID = "" },
		with("id", `"`+strings.ToUpper(keyID)+`"`): func(*coder.Key) {},
		with("name", `{"a":[1]}`):                  func(k *coder.Key) { k.Name = "" },
		with("name", `"`+strings.Repeat("n", 3*mib)+`"`): func(k *coder.Key) {
			k.Name = strings.Repeat("n", 64) + "…"
		},
		with("key_prefix", "null"):                          func(k *coder.Key) { k.Prefix = "" },
		with("key_prefix", `"SAM"`):                         func(k *coder.Key) { k.Prefix = "SAM" },
		with("created_at", `"yesterday"`):                   func(k *coder.Key) { k.CreatedAt = time.Time{} },
		with("created_at", `"0000-01-01T00:00:00+01:00"`):   func(k *coder.Key) { k.CreatedAt = time.Time{} },
		with("created_at", `"9999-12-31T23:59:59-01:00"`):   func(k *coder.Key) { k.CreatedAt = time.Time{} },
		with("last_heartbeat_at", "1788256800"):             func(k *coder.Key) { k.OddHeartbeat = true },
		with("last_heartbeat_at", "null"):                   func(*coder.Key) {},
		with("last_heartbeat_at", `"0001-01-01T00:00:00Z"`): func(*coder.Key) {},
		"null":  func(k *coder.Key) { *k = coder.Key{} },
		`["a"]`: func(k *coder.Key) { *k = coder.Key{} },
	} {
		want := sound
		change(&want)
		keys, _ := listKeys.try(t, answering(200, "["+listedKey+","+entry+","+listedKey+"]"))
		equal[any](t, entry[:min(len(entry), 200)], keys, []coder.Key{sound, want, sound})
	}
}

func TestAListOfSomethingElseIsNoKeyList(t *testing.T) {
	for _, body := range []string{"[1,2]", `[{"name":"a"}]`, "[null]"} {
		listKeys.expect(t, answering(200, body), coder.NotCoder, "")
		listKeys.expect(t, answering(200, body, stamp), 0, "")
	}
}

func TestOnlyALongEnoughPrefixMatches(t *testing.T) {
	for length, want := range map[int]bool{0: false, 1: false, 7: false, 8: true, 11: true, 12: true} {
		key := coder.Key{Prefix: keyValue}
		key.Prefix = key.Prefix[:length]
		equal(t, string(key.Prefix), key.Matches(keyValue), want)
	}
}

func TestAnOddTokenCostsOnlyItself(t *testing.T) {
	odd := func(old, replacement string) string { return strings.Replace(ownToken, old, replacement, 1) }
	body := strings.Join([]string{
		"null", "3", odd(tokenID, ".."), odd(`"`+mintedName+`"`, "[]"), odd(`"2026-09-08T10:00:00Z"`, "true"), ownToken,
	}, ",")
	tokens, _ := listTokens.try(t, answering(200, "["+body+"]"))
	equal[any](t, "tokens", tokens, []coder.Token{
		{ID: tokenID, Name: mintedName, CreatedAt: now},
		{ID: tokenID, Name: mintedName, CreatedAt: now, ExpiresAt: now.AddDate(0, 0, 7)},
	})
}

func TestALongStringIsCutBetweenEscapes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", `\\`, `\"`, `\u0022`, `\ud83d\ude00`, "}", "]"}
	for range 200 {
		var padding strings.Builder
		for range 600 + random.IntN(600) {
			padding.WriteString(pieces[random.IntN(len(pieces))])
		}
		body := strings.NewReader(`[{"padding":"` + padding.String() + `",` + keyFields + `}]`)
		keys, failure := listKeys.try(t, streaming(200, iotest.HalfReader(body)))
		if failure.Kind != 0 || keys.([]coder.Key)[0].Name != keyName {
			t.Fatalf("after %s: got %v, %v", &padding, keys, failure)
		}
	}
}
