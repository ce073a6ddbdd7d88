package connection

import (
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
)

// Explain turns a failed call to the Coder at url into a control plane's verdict.
func Explain(url string, err error) condition.Verdict {
	failure := coder.Classify(err)
	say := func(reason v1alpha1.Reason, what, remedy string) condition.Verdict {
		return condition.New(reason, "%s %s: %s. %s", url, what, failure.Text, remedy)
	}
	switch failure.Kind {
	case coder.Unreachable:
		return say(v1alpha1.ReasonCoderUnavailable, "is unreachable",
			"The operator keeps trying; check the URL and the network if this lasts.")
	case coder.Untrusted:
		return say(v1alpha1.ReasonUntrustedCertificate, "failed the TLS check",
			`Put its certificate authority under "ca.crt" in the connection Secret.`)
	case coder.Redirected:
		return say(v1alpha1.ReasonRedirected, "is not Coder's access URL",
			`Redirects are not followed; put the access URL under "url" in the connection Secret.`)
	case coder.NotCoder, coder.NotFound, coder.Mismatch:
		return say(v1alpha1.ReasonNotCoder, "is not Coder",
			"Use Coder's access URL, with no page after it, and check any proxy in between.")
	case coder.Unauthorized:
		return say(v1alpha1.ReasonTokenRejected, "rejected the token",
			"Supply a fresh token of an active Owner with `coder-keys connect`, in this namespace.")
	case coder.Forbidden:
		return say(v1alpha1.ReasonNotOwner, "refused",
			"Give its user the Owner role, or supply an Owner's token with `coder-keys connect`, in this namespace.")
	case coder.TooNarrow:
		return say(v1alpha1.ReasonTokenTooNarrow, "confines the token",
			"Supply one with no --scope, and with no --allow or with all of ai_gateway_key:*, api_key:* and user:*.")
	case coder.Gated:
		return say(v1alpha1.ReasonProxyRefused, "is behind a proxy that refused the operator",
			`Put what it asks for in the connection Secret: `+
				`a client certificate under "tls.crt" and "tls.key", or Name=value lines under "headers".`)
	case coder.Unlicensed:
		return condition.New(v1alpha1.ReasonLicenseRequired,
			"%s has no licence for AI Gateway. Add a Premium licence to Coder.", url)
	case coder.NoRoute:
		return say(v1alpha1.ReasonNotSupported, "does not serve gateway keys",
			"Run Coder "+coder.MinVersion+" or later, in a build that can take a licence.")
	case coder.Rejected, coder.TooLarge:
		return say(v1alpha1.ReasonCoderRejected, "cannot be used",
			"Look for the request in Coder's log.")
	case coder.NoAnswer, coder.ServerError, coder.RateLimited, coder.NameTaken:
	}
	return say(v1alpha1.ReasonCoderUnavailable, "is unavailable",
		"The operator keeps trying; check Coder if this lasts.")
}

// TooOld is the verdict for a Coder that predates coder.MinVersion.
func TooOld(url string, info coder.BuildInfo) condition.Verdict {
	return condition.New(v1alpha1.ReasonNotSupported,
		"%s runs Coder %s, which is too old. Upgrade it to %s or later.", url, info.Version, coder.MinVersion)
}

// ForKey restates a control plane's verdict in the reasons of a key. What a person must mend on the
// control plane is Stalled there, and the key merely waits for it.
func ForKey(verdict condition.Verdict) condition.Verdict {
	switch verdict.Reason {
	case "", v1alpha1.ReasonCoderUnavailable, v1alpha1.ReasonLicenseRequired, v1alpha1.ReasonNotSupported,
		v1alpha1.ReasonCoderRejected:
	case v1alpha1.ReasonGatewayDisabled:
		verdict.Reason = v1alpha1.ReasonNotSupported
	case v1alpha1.ReasonTokenRejected, v1alpha1.ReasonNotOwner, v1alpha1.ReasonTokenTooNarrow:
		verdict.Reason = v1alpha1.ReasonOperatorAccessNotReady
	default:
		verdict.Reason = v1alpha1.ReasonControlPlaneNotReady
	}
	return verdict
}

// ForTeam is ForKey for a key object in another namespace than its source. Invariant (P7): the team hears how Coder
// fares, but of the source's connection only a reason. Those words may quote its Secrets or an admission policy, and
// their remedy would have a team handle an Owner's token.
func ForTeam(verdict condition.Verdict, source types.NamespacedName) condition.Verdict {
	told := ForKey(verdict)
	if told.Reason != v1alpha1.ReasonOperatorAccessNotReady && told.Reason != v1alpha1.ReasonControlPlaneNotReady {
		return told
	}
	return condition.New(told.Reason,
		"Source %s has no working connection to Coder (%s). Ask those who run it to mend that.", source, verdict.Reason)
}
