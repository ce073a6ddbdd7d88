package connection

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"

	"coder-key-operator/api/v1alpha1"
)

const pemBegin = "-----BEGIN "

var pemEnd = regexp.MustCompile(`-----END [^-\n]*-----`)

// parsePEM returns every block of a data key. Go's own reader skips in silence a block that is broken, or that
// does not start a line, as happens when files are joined. So each block is cut out first, and must then decode.
func parsePEM(dataKey string, value []byte) ([]*pem.Block, error) {
	// PEM is ASCII. Dropping all else undoes byte-order marks and UTF-16, also in the middle of a bundle.
	text := strings.Map(func(r rune) rune {
		if r == 0 || r > '~' {
			return -1
		}
		return r
	}, string(value))
	var blocks []*pem.Block
	for i, part := range strings.Split(text, pemBegin) {
		if i == 0 && !strings.Contains(part, "-----END") {
			continue // What stands before the first block is a comment.
		}
		var lines []string
		part = pemEnd.ReplaceAllString(part, "$0\n")
		for line := range strings.Lines(pemBegin + part) {
			lines = append(lines, strings.TrimSpace(line))
		}
		block, _ := pem.Decode([]byte(strings.Join(lines, "\n")))
		if block == nil || strings.Count(part, "-----END") != 1 {
			return nil, fmt.Errorf("%q has a PEM block that is cut off or damaged, at or after block %d; copy it again",
				dataKey, max(i, 1))
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// parseCertificates returns all the certificates of a data key, or "" if it is empty.
func parseCertificates(data map[string][]byte, dataKey string) (string, error) {
	blocks, err := parsePEM(dataKey, data[dataKey])
	if err != nil || clean(data[dataKey]) == "" {
		return "", err
	}
	var certificates []byte
	for i, block := range blocks {
		if !strings.HasSuffix(block.Type, "CERTIFICATE") {
			continue // A key or a revocation list may share the file.
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", fmt.Errorf("%q has no valid certificate in PEM block %d; mend or remove it", dataKey, i+1)
		}
		certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})...)
	}
	if certificates == nil {
		return "", fmt.Errorf("%q holds no PEM certificate; it should start with -----BEGIN CERTIFICATE-----", dataKey)
	}
	return strings.TrimSpace(string(certificates)), nil
}

// parseClientCertificate returns a certificate with its key, or neither.
func parseClientCertificate(data map[string][]byte) (cert, key string, err error) {
	const certData, keyData = v1alpha1.CertData, v1alpha1.CertKeyData
	if cert, err = parseCertificates(data, certData); err != nil {
		return "", "", err
	}
	if (cert == "") != (clean(data[keyData]) == "") {
		return "", "", fmt.Errorf("%q and %q go together; set both or neither", certData, keyData)
	}
	blocks, err := parsePEM(keyData, data[keyData])
	if err != nil || cert == "" {
		return "", "", err
	}
	for _, block := range blocks {
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		if strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != "" {
			return "", "", fmt.Errorf("%q has a passphrase; remove it with `openssl pkey`", keyData)
		}
		key = strings.TrimSpace(string(pem.EncodeToMemory(block)))
		if _, err := tls.X509KeyPair([]byte(cert), []byte(key)); err != nil {
			return "", "", fmt.Errorf("%q is not the key of the first certificate in %q", keyData, certData)
		}
		return cert, key, nil
	}
	return "", "", fmt.Errorf("%q holds no PEM private key", keyData)
}
