package codersim_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"coder-key-operator/test/fake/codersim"
)

// bothWays runs a test in process and over a socket.
func bothWays(t *testing.T, test func(*testing.T, *world)) {
	t.Run("in process", func(t *testing.T) { test(t, newWorld(codersim.Options{})) })
	t.Run("socket", func(t *testing.T) {
		w := newWorld(codersim.Options{})
		server := httptest.NewServer(w.Server)
		defer server.Close()
		w.url, w.transport = server.URL, server.Client().Transport
		test(t, w)
	})
}

func TestWhatEachFaultDoesToACreate(t *testing.T) {
	type effect struct{ fromCoder, broken, applied bool }
	refused, unanswered := effect{fromCoder: true}, effect{broken: true}
	for _, test := range []struct {
		fault  codersim.Fault
		status int
		text   string
		effect effect
	}{
		{codersim.BadRequest, 400, "Invalid key name.", refused},
		{codersim.Unauthorized, 401, "signed out", refused},
		{codersim.Forbidden, 403, "Forbidden.", refused},
		{codersim.NoLicense, 403, "Premium", refused},
		{codersim.NotFound, 404, "Resource not found", refused},
		{codersim.RouteNotFound, 404, "Route not found.", refused},
		{codersim.Conflict, 409, "already exists", refused},
		{codersim.RateLimited, 429, "512 requests", refused},
		{codersim.InternalError, 500, "Failed to create key.", refused},
		{codersim.ProxyNotFound, 404, "page not found", effect{}},
		{codersim.ProxyBadGateway, 502, "<html>", effect{}},
		{codersim.ProxyHTML, 200, "<html>", effect{}},
		{codersim.ProxyEmptyList, 200, "[]", effect{}},
		{codersim.Unreachable, 0, "", unanswered},
		{codersim.Dropped, 0, "", unanswered},
		{codersim.Late, 0, "", unanswered},
		{codersim.AnswerLost, 0, "", effect{broken: true, applied: true}},
		{codersim.AppliedThen500, 500, "Failed to create key.", effect{fromCoder: true, applied: true}},
		{codersim.CutOff, 201, `{"id":`, effect{fromCoder: true, broken: true, applied: true}},
		{codersim.Mismatch, 201, `"name":"someone-else"`, effect{fromCoder: true, applied: true}},
	} {
		t.Run(string(test.fault), func(t *testing.T) {
			bothWays(t, func(t *testing.T, w *world) {
				w.Inject(codersim.CreateKey, test.fault, 1)
				w.get(keysPath).expect(t, 200, "[]")
				r := w.create("a")
				r.expect(t, test.status, test.text)
				got := effect{r.header.Get("X-Coder-Build-Version") != "", r.err != nil, len(w.Keys()) == 1}
				expect(t, "from Coder, broken, applied", got, test.effect)
				w.create("b").expect(t, 201, `"name":"b"`)
			})
		})
	}
}

func TestAFalseAnswerCarriesTheIDOfAHandMadeKey(t *testing.T) {
	w := newWorld(codersim.Options{})
	w.create("first")
	theirs := w.AddKey("theirs")
	w.Inject(codersim.CreateKey, codersim.Mismatch, 1)
	w.Inject(codersim.CreateKey, codersim.ForeignID, 1)
	w.create("a").expect(t, 201, `{"id":"`+theirs.ID+`","name":"theirs"`)
	w.create("b").expect(t, 201, `{"id":"`+theirs.ID+`","name":"b"`)
	expect(t, "keys", w.keyNames(), []string{"first", "theirs", "a", "b"})
}

func TestALateCreateLandsEvenAfterItsTokenHasGone(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.Inject(codersim.CreateKey, codersim.Late, 2)
		w.create("late")
		w.DeleteToken(w.token.ID)
		w.create("refused")
		expect(t, "held", w.Held(), []codersim.Request{
			{Call: codersim.CreateKey, Number: 1, Name: "late", Token: w.token.Value},
		})
		w.pass(time.Hour)
		expect(t, "landings", []bool{w.Land(), w.Land()}, []bool{true, false})
		expect(t, "keys", w.keyNames(), []string{"late"})
		expect(t, "creation time", w.Keys()[0].CreatedAt, w.now)
	})
}

func TestAHangEndsWithItsContextAndAppliesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w.InjectFunc(func(codersim.Request) codersim.Fault {
			cancel()
			return codersim.Hang
		})
		if r := w.send(ctx, http.MethodPost, keysPath, `{"name":"a"}`); !errors.Is(r.err, context.Canceled) {
			t.Errorf("got error %v, want the context's", r.err)
		}
		expect(t, "keys", w.keyNames(), nil)
	})
}

func TestAHangGoesOnWhenReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(codersim.Options{})
		w.Inject(codersim.CreateKey, codersim.Hang, 1)
		answered := make(chan reply)
		go func() { answered <- w.create("a") }()
		synctest.Wait()
		w.get(keysPath).expect(t, 200, "[]")
		w.Release()
		(<-answered).expect(t, 201, `"name":"a"`)
	})
}

func TestFaultsTakeTurns(t *testing.T) {
	w := newWorld(codersim.Options{})
	w.Inject(codersim.ListKeys, codersim.InternalError, 2)
	w.Inject(codersim.AnyCall, codersim.RateLimited, 1)
	w.InjectFunc(func(r codersim.Request) codersim.Fault {
		if r.Number%3 == 0 {
			return codersim.AnswerLost
		}
		return codersim.NoFault
	})
	statuses := func(n int) string {
		var all []string
		for range n {
			all = append(all, fmt.Sprint(w.get(keysPath).status))
		}
		return strings.Join(all, " ")
	}
	expect(t, "planned, then chosen", statuses(7), "500 500 429 200 200 0 200")
	w.Inject(codersim.ListKeys, codersim.ProxyBadGateway, codersim.Forever)
	expect(t, "for ever", statuses(3), "502 502 502")
	w.ClearFaults()
	expect(t, "cleared", statuses(3), "200 200 200")
}

func TestAnOutageRefusesConnectionsAndSpendsNoFault(t *testing.T) {
	w := newWorld(codersim.Options{})
	w.Inject(codersim.AnyCall, codersim.InternalError, 1)
	w.SetDown(true)
	if r := w.create("a"); !errors.Is(r.err, syscall.ECONNREFUSED) {
		t.Errorf("got error %v, want a refused connection", r.err)
	}
	w.SetDown(false)
	w.get(keysPath).expect(t, 500, "Failed to list keys.")
	w.get(keysPath).expect(t, 200, "[]")
}
