package coder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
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
// it also bounds that: otherwise one entry could take several times a list's limit in memory.
type boundedBody struct {
	body    io.Reader
	decoder *json.Decoder
	read    int64
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if b.read-b.decoder.InputOffset() > maxBody {
		return 0, tooLarge("an entry of the answer", maxBody)
	}
	n, err := b.body.Read(p)
	b.read += int64(n)
	if exceeded, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return n, tooLarge("the answer", exceeded.Limit)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, classifyBreak(err)
	}
	return n, err
}

func tooLarge(what string, limit int64) *Error {
	return &Error{Kind: TooLarge, Text: fmt.Sprintf("%s is larger than the limit of %d MiB", what, limit>>20)}
}

// into decodes an answer into value.
func into[T any](value *T) func(*json.Decoder) error {
	return func(d *json.Decoder) error { return d.Decode(value) }
}

// intoList decodes entry by entry, so that a bad list is refused at its first bad entry.
// Coder writes an empty list as null on some routes only.
func intoList[T interface{ valid() bool }](list *[]T, nullable bool) func(*json.Decoder) error {
	return func(d *json.Decoder) error {
		switch first, err := d.Token(); {
		case err != nil, first == nil && nullable:
			return err
		case first != json.Delim('['):
			return errNotCoder
		}
		for d.More() {
			var entry T
			switch err := d.Decode(&entry); {
			case err != nil:
				return err
			case !entry.valid():
				return errNotCoder
			case len(*list) == MaxKeys:
				return &Error{Kind: TooLarge, Text: fmt.Sprintf("the list is longer than the limit of %d entries", MaxKeys)}
			}
			*list = append(*list, entry)
		}
		last, err := d.Token()
		if err == nil && last != json.Delim(']') {
			return errNotCoder
		}
		return err
	}
}
