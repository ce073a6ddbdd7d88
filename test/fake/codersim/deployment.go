package codersim

import (
	"cmp"
	"net/http"
	"slices"
)

// DeploymentID returns the ID that buildinfo reports.
func (s *Server) DeploymentID() string {
	s.lock()
	defer s.unlock()
	return s.deploymentID
}

// SetDeploymentID changes the ID that buildinfo reports. Users, tokens and keys stay.
func (s *Server) SetDeploymentID(id string) { s.reconfigure(func() { s.deploymentID = id }) }

// SetVersion changes the version that buildinfo and the response headers report.
func (s *Server) SetVersion(version string) { s.reconfigure(func() { s.version = version }) }

// SetLicensed adds or removes the Premium licence.
func (s *Server) SetLicensed(licensed bool) { s.reconfigure(func() { s.licensed = licensed }) }

// SetGatewayEnabled is --ai-gateway-enabled.
func (s *Server) SetGatewayEnabled(enabled bool) { s.reconfigure(func() { s.gatewayOff = !enabled }) }

// SetKeyRoutes adds or removes the key API. A Coder from before that API answers "Route not found." there.
func (s *Server) SetKeyRoutes(served bool) { s.reconfigure(func() { s.noKeyRoutes = !served }) }

// SetRedirect is --redirect-to-access-url: requests for another host get a 307 to accessURL. "" turns it off.
func (s *Server) SetRedirect(accessURL string) { s.reconfigure(func() { s.accessURL = accessURL }) }

// SetDown starts or ends an outage, in which gateways lose their connections and every request meets Unreachable.
func (s *Server) SetDown(down bool) {
	s.reconfigure(func() {
		s.down = down
		for _, g := range s.gateways {
			if down && g.state == connected {
				g.redial(s.now)
			}
		}
	})
}

// reconfigure first lets the gateways live through the time before the change.
func (s *Server) reconfigure(change func()) {
	s.lock()
	defer s.unlock()
	s.gateways = slices.DeleteFunc(s.gateways, (*Gateway).catchUp)
	change()
}

func (s *Server) gatewayEnabled() bool { return s.licensed && !s.gatewayOff }

func (s *Server) buildInfo() answer {
	return encode(http.StatusOK, struct {
		ExternalURL           string `json:"external_url"`
		Version               string `json:"version"`
		DashboardURL          string `json:"dashboard_url"`
		Telemetry             bool   `json:"telemetry"`
		WorkspaceProxy        bool   `json:"workspace_proxy"`
		AgentAPIVersion       string `json:"agent_api_version"`
		ProvisionerAPIVersion string `json:"provisioner_api_version"`
		UpgradeMessage        string `json:"upgrade_message"`
		DeploymentID          string `json:"deployment_id"`
	}{
		ExternalURL:           "https://github.com/coder/coder",
		Version:               s.version,
		DashboardURL:          cmp.Or(s.accessURL, "https://coder.example.com"),
		AgentAPIVersion:       "1.0",
		ProvisionerAPIVersion: "1.0",
		DeploymentID:          s.deploymentID,
	})
}

func (s *Server) entitlements() answer {
	entitlement := "not_entitled"
	if s.licensed {
		entitlement = "entitled"
	}
	return encode(http.StatusOK, object{
		"features":          object{"aibridge": object{"entitlement": entitlement, "enabled": s.gatewayEnabled()}},
		"warnings":          []string{},
		"errors":            []string{},
		"has_license":       s.licensed,
		"trial":             false,
		"require_telemetry": false,
		"refreshed_at":      s.now,
	})
}
