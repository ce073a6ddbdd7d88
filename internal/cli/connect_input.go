package cli

import (
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
)

// The variables that Coder's own CLI reads.
const (
	urlVariable           = "CODER_URL"
	tokenVariable         = "CODER_SESSION_TOKEN"
	caVariable            = "CODER_CLIENT_TLS_CA_FILE"
	certVariable          = "CODER_CLIENT_TLS_CERT_FILE"
	certKeyVariable       = "CODER_CLIENT_TLS_KEY_FILE"
	headerVariable        = "CODER_HEADER"
	headerCommandVariable = "CODER_HEADER_COMMAND"
)

// secretData is the data of a connection Secret.
type secretData = map[string][]byte

// supply is the connection that a person hands to connect.
type supply struct {
	// url is spelt as the operator spells it. It may be set without a token, or be empty.
	url string
	// data is nil without a token. An absent data key keeps the stored value, and an empty one removes it.
	data secretData
}

// readSupply reads the environment, and the files that it names. caFile is nil unless the flag is given.
func readSupply(lookup func(string) (string, bool), caFile *string) (supply, error) {
	url, _ := lookup(urlVariable)
	token, hasToken := lookup(tokenVariable)
	hasURL := strings.TrimSpace(url) != ""
	switch {
	case !hasURL && hasToken:
		return supply{}, failf(exitUsage,
			"%s is not set: export Coder's address, as the operator's pod reaches it", urlVariable)
	case hasToken && strings.TrimSpace(token) == "":
		// That is what a failed $(coder tokens create) leaves, and it must not pass for "keep the token".
		return supply{}, needToken("it is empty")
	case !hasToken && caFile != nil:
		return supply{}, needToken("--ca-file is stored together with a token")
	case !hasURL:
		return supply{}, nil
	}
	// Whether plain HTTP is allowed is for the control plane to say, later.
	address := secretData{v1alpha1.URLData: []byte(url), v1alpha1.TokenData: []byte("none")}
	endpoint, err := connection.ParseSupplied(address, true)
	if err != nil || !hasToken {
		return supply{url: endpoint.URL}, blameInput(err)
	}
	data, err := readProxyData(lookup, caFile)
	if err != nil {
		return supply{}, err
	}
	data[v1alpha1.URLData], data[v1alpha1.TokenData] = []byte(url), []byte(token)
	return supply{endpoint.URL, data}, nil
}

// readProxyData reads what it takes to get through to Coder: an authority, a client certificate and headers.
func readProxyData(lookup func(string) (string, bool), caFile *string) (secretData, error) {
	data := secretData{}
	for _, file := range [][2]string{
		{v1alpha1.CAData, caVariable}, {v1alpha1.CertData, certVariable}, {v1alpha1.CertKeyData, certKeyVariable},
	} {
		key, origin := file[0], file[1]
		path, named := lookup(origin)
		if key == v1alpha1.CAData && caFile != nil {
			path, named, origin = *caFile, true, "--ca-file"
		}
		if !named {
			continue
		}
		if data[key] = nil; path == "" {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil || len(content) == 0 {
			// The error would repeat the path, where a person may have put the private key itself.
			return nil, failf(exitUsage,
				"reading %s: it must name a PEM file that is readable and not empty", origin)
		}
		data[key] = content
	}
	if list, named := lookup(headerVariable); named {
		reader := csv.NewReader(strings.NewReader(list))
		reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, true
		lines, err := reader.ReadAll()
		if err != nil {
			return nil, failf(exitUsage, `%s must be Name=value pairs with commas between them, as Coder's CLI `+
				`takes it; put a pair that has a comma in double quotes`, headerVariable)
		}
		data[v1alpha1.HeadersData] = []byte(strings.Join(slices.Concat(lines...), "\n"))
	}
	return data, nil
}

func needToken(why string) error {
	return failf(exitUsage, "%s is not set (%s): export %s, and a Coder Owner's token as `%s` prints it",
		tokenVariable, why, urlVariable, coder.TokenCommand(""))
}

// over returns the stored data with the supply in it, checked as the operator will check it.
func (s supply) over(stored secretData, allowPlainHTTP bool) (secretData, error) {
	data := secretData{}
	maps.Copy(data, stored)
	// Invariant (P5): like the token, a client certificate and headers go only to the URL that they came with.
	if storedURL(stored) != s.url {
		delete(data, v1alpha1.CertData)
		delete(data, v1alpha1.CertKeyData)
		delete(data, v1alpha1.HeadersData)
	}
	for key, value := range s.data {
		if data[key] = value; len(value) == 0 {
			delete(data, key)
		}
	}
	endpoint, err := connection.ParseSupplied(data, allowPlainHTTP)
	if err != nil {
		return nil, blameInput(err)
	}
	maps.Copy(data, connection.SecretData(endpoint))
	return data, nil
}

// storedURL returns the address in a connection Secret, whatever else is wrong with it, or "".
func storedURL(data secretData) string {
	address := secretData{v1alpha1.URLData: data[v1alpha1.URLData], v1alpha1.TokenData: []byte("none")}
	endpoint, _ := connection.ParseSupplied(address, true) // The endpoint is zero after an error.
	return endpoint.URL
}

// blameInput follows the operator's sentence on a Secret's data with the command line's names for what it mentions.
func blameInput(err error) error {
	if err == nil {
		return nil
	}
	var legend []string
	for _, name := range [][2]string{
		{strconv.Quote(v1alpha1.URLData), urlVariable},
		{strconv.Quote(v1alpha1.TokenData), tokenVariable},
		{strconv.Quote(v1alpha1.CAData), "--ca-file or " + caVariable},
		{strconv.Quote(v1alpha1.CertData), certVariable},
		{strconv.Quote(v1alpha1.CertKeyData), certKeyVariable},
		{strconv.Quote(v1alpha1.HeadersData), headerVariable},
		{"spec.allowPlainHTTP", "--allow-plain-http"},
	} {
		if strings.Contains(err.Error(), name[0]) {
			legend = append(legend, fmt.Sprintf("%s comes from %s", name[0], name[1]))
		}
	}
	return failf(exitUsage, "%w; %s", err, strings.Join(legend, ", and "))
}
