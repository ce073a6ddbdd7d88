package coder

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// MinVersion is the first Coder that reports heartbeats. Without them a key in use would look unused.
const MinVersion = "v2.36.0"

var minVersion = version.MustParseGeneric(MinVersion)

// BuildInfo identifies a deployment.
type BuildInfo struct {
	Version      string `json:"version"`
	DeploymentID string `json:"deployment_id"`
	// Stamped is true if the answer had Coder's version header.
	Stamped bool `json:"-"`
}

// TooOld reports whether the deployment predates MinVersion. A build from source calls itself v0.0.0, and passes.
func (b BuildInfo) TooOld() bool {
	parsed, err := version.ParseGeneric(b.Version)
	return err == nil && parsed.LessThan(minVersion) && (parsed.Major() > 0 || parsed.Minor() > 0)
}

// BuildInfo asks what is at the URL, without sending the token.
func (c *Client) BuildInfo(ctx context.Context) (BuildInfo, error) {
	var info BuildInfo
	header, err := c.do(ctx, call{
		name: "build_info", method: http.MethodGet, path: "/buildinfo", anonymous: true,
		status: http.StatusOK, decode: into(&info),
	})
	if err != nil {
		return BuildInfo{}, err
	}
	info.Version, info.Stamped = c.endpoint.Redact(info.Version), header.Get(versionHeader) != ""
	if info.TooOld() {
		// An old Coder may have no deployment ID, and its version is all that is of use.
		return BuildInfo{Version: info.Version}, nil
	}
	if info.Version == "" || !isUUID(info.DeploymentID) {
		return BuildInfo{}, errNotCoder
	}
	return info, nil
}

// User is the user whom a token belongs to.
type User struct {
	Name  string
	Owner bool
}

// Me asks whose token the client has.
func (c *Client) Me(ctx context.Context) (User, error) {
	type role struct {
		Name string `json:"name"`
	}
	me, err := get[struct {
		Username string `json:"username"`
		Roles    []role `json:"roles"`
	}](ctx, c, "get_user", "/users/me")
	if Classify(err).Kind == NotFound {
		return User{}, &Error{Kind: TooNarrow, Text: "its scopes or allow list hide its own user"}
	}
	if err != nil {
		return User{}, err
	}
	if me.Username == "" {
		return User{}, errNotCoder
	}
	return User{c.endpoint.Redact(me.Username), slices.Contains(me.Roles, role{"owner"})}, nil
}

// GatewayTurnedOff tells apart the two causes of Unlicensed: it is true if the licence is there.
func (c *Client) GatewayTurnedOff(ctx context.Context) (bool, error) {
	entitlements, err := get[struct {
		Features struct {
			Gateway struct {
				Entitlement string `json:"entitlement"`
				Enabled     bool   `json:"enabled"`
			} `json:"aibridge"`
		} `json:"features"`
	}](ctx, c, "entitlements", "/entitlements")
	gateway := entitlements.Features.Gateway
	return !gateway.Enabled && (gateway.Entitlement == "entitled" || gateway.Entitlement == "grace_period"), err
}
