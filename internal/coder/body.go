package coder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

const (
	// maxValue bounds what a decoder holds at once, since hundreds of answers may be read side by side.
	maxValue = 64 << 10
	// maxString is where strings are cut. No field that we read is nearly as long.
	maxString = 1 << 10
)

// readBody decodes exactly one JSON value, within the call's limit.
func readBody(body io.ReadCloser, call call) error {
	if call.decode == nil {
		return nil
	}
	source := &boundedBody{body: http.MaxBytesReader(nil, body, cmp.Or(call.limit, maxBody))}
	source.decoder = json.NewDecoder(source)
	if err := call.decode(source.decoder); err != nil {
		return classifyBody(err)
	}
	if _, err := source.decoder.Token(); !errors.Is(err, io.EOF) {
		return classifyBody(err)
	}
	return nil
}

func classifyBody(err error) *Error {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return classifyBreak(err)
	}
	return errNotCoder
}

// boundedBody feeds a decoder, and classifies what goes wrong in reading. A decoder buffers each value whole, so
// it also bounds that.
type boundedBody struct {
	body    io.Reader
	cutter  stringCutter
	decoder *json.Decoder
	fed     int64
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if b.fed-b.decoder.InputOffset() > maxValue {
		text := fmt.Sprintf("an entry of the answer is larger than the limit of %d KiB", maxValue>>10)
		return 0, &Error{Kind: TooLarge, Text: text}
	}
	n, err := b.body.Read(p)
	n = b.cutter.cut(p[:n])
	b.fed += int64(n)
	if exceeded, ok := errors.AsType[*http.MaxBytesError](err); ok {
		text := fmt.Sprintf("the answer is larger than the limit of %d MiB", exceeded.Limit>>20)
		return n, &Error{Kind: TooLarge, Text: text}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, classifyBreak(err)
	}
	return n, err
}

// stringCutter shortens the strings in a stream of JSON, so that a long one costs no memory and fails no list.
type stringCutter struct {
	inString, escaped bool
	// length counts the characters of the present string. digits are those of a \u escape that are yet to come.
	length, digits int
}

// cut drops from data what lies beyond maxString in a string, and returns how much is left.
func (s *stringCutter) cut(data []byte) (kept int) {
	for _, c := range data {
		switch {
		case s.escaped:
			if s.escaped = false; c == 'u' {
				s.digits = 4
			}
		case c == '"':
			*s = stringCutter{inString: !s.inString}
		case s.digits > 0:
			s.digits--
		case s.inString:
			s.length, s.escaped = s.length+1, c == '\\'
		}
		if s.length <= maxString {
			data[kept] = c
			kept++
		}
	}
	return kept
}

// into decodes an answer into value.
func into[T any](value *T) func(*json.Decoder) error {
	return func(d *json.Decoder) error { return d.Decode(value) }
}

// eachEntry decodes a list entry by entry. A field of the wrong type stays empty, so that it costs only itself.
// Coder writes an empty list as null on some routes only.
func eachEntry[T any](nullable bool, visit func(T) error) func(*json.Decoder) error {
	return func(d *json.Decoder) error {
		switch first, err := d.Token(); {
		case err != nil, first == nil && nullable:
			return err
		case first != json.Delim('['):
			return errNotCoder
		}
		for n := 0; d.More(); n++ {
			var entry T
			err := d.Decode(&entry)
			if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !wrongType {
				return err
			}
			if n == MaxKeys {
				return tooMany(MaxKeys, "entries")
			}
			if err := visit(entry); err != nil {
				return err
			}
		}
		last, err := d.Token()
		if err == nil && last != json.Delim(']') {
			return errNotCoder
		}
		return err
	}
}

func tooMany(limit int, what string) *Error {
	return &Error{Kind: TooLarge, Text: fmt.Sprintf("the list is longer than the limit of %d %s", limit, what)}
}

// moment is a time in a list. One that cannot be read, or could not be written to a status, is zero and odd.
type moment struct {
	at  time.Time
	odd bool
}

// UnmarshalJSON never fails, because that would end the entry.
func (m *moment) UnmarshalJSON(data []byte) error {
	if m.at.UnmarshalJSON(data) != nil || (!m.at.IsZero() && (m.at.Year() < 1970 || m.at.Year() > 9000)) {
		*m = moment{odd: true}
	}
	return nil
}
