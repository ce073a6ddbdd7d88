package coder_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"coder-key-operator/internal/coder"
)

const mib = 1 << 20

// endless is a body that repeats a text for ever. It notes how much was read, and the most memory in use meanwhile.
type endless struct {
	text       string
	read, peak int
}

func (e *endless) Read(p []byte) (int, error) {
	const step = mib / 4
	n := copy(p, e.text[e.read%len(e.text):])
	if (e.read+n)/step > e.read/step && (e.read < mib || e.read/step%32 == 0) {
		e.peak = max(e.peak, liveHeap())
	}
	e.read += n
	return n, nil
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAnEndlessBodyIsRefusedInBoundedMemory(t *testing.T) {
	const entry = "an entry of the answer is larger than the limit of 64 KiB"
	paddedKey := `{"padding":"` + strings.Repeat("x", 10_000) + `",` + keyFields + `},`
	handMade := strings.Replace(ownToken, "ck8s", "hand", 1)
	scan := operation{"ScanKeys", 200, "", func(ctx context.Context, c *coder.Client) (any, error) {
		_, _, err := c.ScanKeys(ctx, func(coder.Key) {})
		return false, err
	}}
	for name, test := range map[string]struct {
		operation
		start, repeat string
		kind          coder.Kind
		text          string
		readMiB       int
	}{
		"keys":          {scan, "[", listedKey + ",", coder.TooLarge, "limit of 250000 entries", 40},
		"padded keys":   {scan, "[", paddedKey, coder.TooLarge, "limit of 64 MiB", 65},
		"one name":      {scan, `[{"name":"`, "x", coder.TooLarge, "limit of 64 MiB", 65},
		"one entry":     {scan, `[{"name":[`, "1,", coder.TooLarge, entry, 1},
		"white space":   {scan, "[", " ", coder.TooLarge, entry, 1},
		"a trailer":     {scan, "[]", "\n", coder.TooLarge, entry, 1},
		"nesting":       {scan, "[", "[", coder.NotCoder, "", 1},
		"empty keys":    {scan, "[", "{},", coder.TooLarge, "limit of 250000 entries", 1},
		"tokens":        {listTokens, "[", handMade + ",", coder.TooLarge, "limit of 8 MiB", 9},
		"minted tokens": {listTokens, "[", ownToken + ",", coder.TooLarge, "limit of 4000 minted tokens", 1},
		"a create":      {createKey, `{"key":"`, "x", coder.TooLarge, "larger than the limit of 1 MiB", 2},
		"roles":         {me, `{"roles":[`, "{},", coder.TooLarge, entry, 1},
		"an error":      {operation{"ScanKeys", 500, "", scan.run}, `{"message":"`, "x", coder.ServerError, "", 1},
	} {
		t.Run(name, func(t *testing.T) {
			body := &endless{text: strings.Repeat(test.repeat, 1+16_000/len(test.repeat))}
			before := liveHeap()
			test.expect(t, streaming(test.status, io.MultiReader(strings.NewReader(test.start), body)), test.kind,
				test.text)
			read, memory := float64(body.read)/mib, float64(max(body.peak-before, 0))/mib
			t.Logf("read %.1f MiB, held %.1f MiB", read, memory)
			if read > float64(test.readMiB) || memory > 2 {
				t.Errorf("want at most %d MiB read and 2 MiB held", test.readMiB)
			}
		})
	}
}

func TestTheLimitsApplyAfterDecompression(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		_, _ = io.WriteString(zipped, "["+strings.Repeat(" ", 4*mib)+"]")
		_ = zipped.Close()
	})
	listKeys.expect(t, clientOver(url, nil), coder.TooLarge, "limit")
}

func TestOversizedHeadersAreRefused(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Padding", strings.Repeat("x", 2*mib))
		_, _ = io.WriteString(w, "[]")
	})
	listKeys.expect(t, clientOver(url, nil), coder.NoAnswer, "")
}

// longestList returns n keys that are as long as Coder's can be.
func longestList(n int) string {
	entries := make([]string, n)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"id":"%08x%s","name":"%064d","key_prefix":"%011d",`+
			`"created_at":"2026-09-01T10:00:00.123456+02:00",`+
			`"last_heartbeat_at":"2026-09-01T10:04:31.901234+02:00"}`, i, keyID[8:], i, i)
	}
	return "[" + strings.Join(entries, ",") + "]\n"
}

func TestAListAtTheLimitIsAccepted(t *testing.T) {
	list, err := listKeys.run(t.Context(), answering(200, longestList(coder.MaxKeys)))
	must(t, err)
	equal(t, "keys", len(list.([]coder.Key)), 250_000)
	equal(t, "the last name", list.([]coder.Key)[249_999].Name, fmt.Sprintf("%064d", 249_999))
}

func BenchmarkList100000Keys(b *testing.B) {
	body := longestList(100_000)
	for b.Loop() {
		if _, _, err := answering(200, body).ScanKeys(b.Context(), func(coder.Key) {}); err != nil {
			b.Fatal(err)
		}
	}
}

// dripping returns a real transport to a server that sends start, and then drip each second until the client leaves.
func dripping(start, drip string) *http.Transport {
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			request, err := http.ReadRequest(bufio.NewReader(server))
			if err == nil {
				_, err = io.Copy(io.Discard, request.Body)
			}
			for text := start; err == nil; text = drip {
				time.Sleep(time.Second)
				_, err = io.WriteString(server, text)
			}
		}()
		return client, nil
	}}
}

func TestASlowAnswerIsGivenUpOnTime(t *testing.T) {
	for _, o := range operations {
		head := fmt.Sprintf("HTTP/1.1 %d OK\r\n", o.status)
		slow := map[string][2]string{
			"silence": {}, "headers": {head, "A: b\r\n"}, "error": {"HTTP/1.1 403 No\r\n\r\n{", " "},
		}
		if o.body != "" {
			slow["body"] = [2]string{head + "\r\n" + o.body[:1], " "}
			slow["end"] = [2]string{head + "\r\n" + o.body, " "}
		}
		want := coder.Timeout
		if o.name == createKey.name {
			want = coder.CreateTimeout
		}
		for name, answer := range slow {
			t.Run(o.name+" "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					start := time.Now()
					o.expect(t, clientOver("http://coder.test", dripping(answer[0], answer[1])), coder.NoAnswer,
						"in time")
					equal(t, "time taken", time.Since(start), want)
					time.Sleep(2 * time.Second) // synctest fails if the connection, and so the server, is still there
				})
			})
		}
	}
}
