// Package metrics defines the operator's Prometheus metrics.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// Prometheus gives every scraped series a namespace label, the operator's, so an object's goes by another name.
var objectLabels = []string{"kind", "object_namespace", "name"}

var (
	condition = ofObject("condition",
		"1 if the object's condition of this type is True, else 0.", "type", "reason")
	deletionTime = ofObject("deletion_timestamp_seconds",
		"When the object's deletion was requested.")
	undecodable = ofObject("undecodable",
		"1 for an object with a stored field that the operator cannot read.")

	keyIssued = ofObject("key_issued_timestamp_seconds",
		"When the current key was written to the Secret.")
	keyNextRotation = ofObject("key_next_rotation_timestamp_seconds",
		"When the next scheduled rotation is due.")
	keySuspended = ofObject("key_suspended",
		"1 if spec.suspend holds back rotation and retiring, else 0.")
	keySuspendedAt = ofObject("key_suspended_timestamp_seconds",
		"When the operator first saw spec.suspend set.")
	keyKillSwitch = ofObject("key_kill_switch",
		"1 while the kill switch is pulled, whatever reason the conditions give, else 0.")
	keyRevoking = ofObject("key_revocation_pending",
		"1 while a key is still valid that a person has revoked, or deleted with its object, else 0.")
	stuckConsumers = ofObject("stuck_consumers",
		"Number of consumers whose rollout to the current key is stuck.")
	keysRetiring = ofObject("retiring_keys",
		"Number of replaced keys that are still to be deleted in Coder.")
	keyGraceEnd = ofObject("key_grace_end_timestamp_seconds",
		"When the grace period of the oldest retiring key ends.")
	keyDeadline = ofObject("key_forced_revocation_timestamp_seconds",
		"When the first retiring key is deleted even if a gateway still uses it.")

	tokenExpiry = ofObject("token_expiry_timestamp_seconds",
		"When the control plane's Coder token expires.")
	untrackedKeys = ofObject("untracked_keys",
		"Number of keys in the control plane's Coder that no object tracks.")

	recordDue = ofRecord("cleanup_record_due_timestamp_seconds",
		"The earliest time at which the cleanup record can be finished.")
	recordServed = ofRecord("cleanup_record_served",
		"1 if the operator has a token for the Coder that the cleanup record names, else 0.")

	descriptions = []*prometheus.Desc{
		condition, deletionTime, keyIssued, keyNextRotation, keySuspended, keySuspendedAt, keyKillSwitch, keyRevoking,
		stuckConsumers, keysRetiring, keyGraceEnd, keyDeadline, tokenExpiry, untrackedKeys, recordDue, recordServed,
		undecodable,
	}
)

const prefix = "coder_keys_"

func ofObject(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, slices.Concat(objectLabels, labels), nil)
}

func ofRecord(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, []string{"record"}, nil)
}
