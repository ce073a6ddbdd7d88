package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// auditPolicy logs each request once it has ended, apart from the administrator's and the control plane's own.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
- {level: None, userGroups: ["system:masters"]}
- {level: Metadata}
`

func (c *Cluster) enableAudit(server *envtest.APIServer) error {
	server.Configure().
		Set("audit-policy-file", c.file("audit-policy.yaml")).
		Set("audit-log-path", c.file("audit.log")).
		Set("audit-log-maxsize", "100000") // Megabytes: never rotate.
	return os.WriteFile(c.file("audit-policy.yaml"), []byte(auditPolicy), 0o600)
}

// A Request is an entry of the audit log.
type Request struct {
	Verb     string                                                  `json:"verb"`
	URI      string                                                  `json:"requestURI"`
	Time     time.Time                                               `json:"requestReceivedTimestamp"`
	User     struct{ Username string }                               `json:"user"`
	Object   struct{ Resource, Subresource, Namespace, Name string } `json:"objectRef"`
	Response struct{ Code int }                                      `json:"responseStatus"`
}

// Writes reports whether the request asked for a change.
func (r Request) Writes() bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }

// Requests returns the finished requests of a user other than the administrator. It needs Options.Audit.
func (c *Cluster) Requests(user string) ([]Request, error) {
	text, err := os.ReadFile(c.file("audit.log"))
	if err != nil {
		return nil, fmt.Errorf("reading the audit log, which needs Options.Audit: %w", err)
	}
	var requests []Request
	// The server may be in the middle of the last line.
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var request Request
		if err := json.Unmarshal(line, &request); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		if request.User.Username == user {
			requests = append(requests, request)
		}
	}
	return requests, nil
}
