# Generated from charts/coder-keys by make generate. Do not edit.
---
# Source: coder-keys/templates/monitoring.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: coder-keys-metrics-reader
  namespace: "coder-keys"
  labels:
    app.kubernetes.io/name: coder-keys
automountServiceAccountToken: false


---
# Source: coder-keys/templates/monitoring.yaml
apiVersion: v1
kind: Secret
metadata:
  name: coder-keys-metrics-reader
  namespace: "coder-keys"
  labels:
    app.kubernetes.io/name: coder-keys
  annotations:
    kubernetes.io/service-account.name: coder-keys-metrics-reader
type: kubernetes.io/service-account-token


---
# Source: coder-keys/templates/monitoring.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: coder-keys-dashboard
  namespace: "coder-keys"
  labels:
    app.kubernetes.io/name: coder-keys
    grafana_dashboard: "1"
data:
  coder-keys.json: |
    {
      "uid": "coder-keys",
      "title": "coder-keys",
      "tags": ["coder"],
      "schemaVersion": 39,
      "refresh": "1m",
      "time": {"from": "now-24h", "to": "now"},
      "templating": {
        "list": [
          {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"},
          {
            "name": "namespace",
            "label": "Namespace",
            "type": "query",
            "datasource": {"type": "prometheus", "uid": "$datasource"},
            "query": "label_values(coder_keys_condition{job=\"coder-keys\"}, object_namespace)",
            "refresh": 2,
            "multi": true,
            "includeAll": true,
            "allValue": ".*",
            "current": {"text": "All", "value": "$__all"}
          }
        ]
      },
      "panels": [
        {
          "id": 14,
          "type": "stat",
          "title": "Revocations not done",
          "gridPos": {"x": 0, "y": 0, "w": 5, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (kind, object_namespace, name) (coder_keys_key_revocation_pending{job=\"coder-keys\", object_namespace=~\"$namespace\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 15,
          "type": "stat",
          "title": "Stuck rollouts",
          "gridPos": {"x": 5, "y": 0, "w": 5, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (kind, object_namespace, name) (coder_keys_stuck_consumers{job=\"coder-keys\", object_namespace=~\"$namespace\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 16,
          "type": "stat",
          "title": "Kill switches pulled",
          "gridPos": {"x": 10, "y": 0, "w": 5, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (kind, object_namespace, name) (coder_keys_key_kill_switch{job=\"coder-keys\", object_namespace=~\"$namespace\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 17,
          "type": "stat",
          "title": "Suspended keys",
          "gridPos": {"x": 15, "y": 0, "w": 5, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (kind, object_namespace, name) (coder_keys_key_suspended{job=\"coder-keys\", object_namespace=~\"$namespace\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "orange", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 18,
          "type": "stat",
          "title": "Undecodable objects",
          "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (kind, object_namespace, name) (coder_keys_undecodable{job=\"coder-keys\", object_namespace=~\"$namespace\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 1,
          "type": "stat",
          "title": "Leaders",
          "gridPos": {"x": 0, "y": 4, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(leader_election_master_status{job=\"coder-keys\", name=\"coder-keys\"}) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "red", "value": null}, {"color": "green", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 2,
          "type": "stat",
          "title": "Ready keys",
          "gridPos": {"x": 4, "y": 4, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (object_namespace, name) (coder_keys_condition{job=\"coder-keys\", object_namespace=~\"$namespace\", kind=\"CoderAIGatewayKey\", type=\"Ready\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "text", "value": null}, {"color": "green", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 3,
          "type": "stat",
          "title": "Stalled objects",
          "gridPos": {"x": 8, "y": 4, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (kind, object_namespace, name) (coder_keys_condition{job=\"coder-keys\", object_namespace=~\"$namespace\", type=\"Stalled\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 4,
          "type": "stat",
          "title": "Retiring keys",
          "gridPos": {"x": 12, "y": 4, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (object_namespace, name) (coder_keys_retiring_keys{job=\"coder-keys\", object_namespace=~\"$namespace\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "text", "value": null}, {"color": "blue", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 5,
          "type": "stat",
          "title": "Untracked keys",
          "description": "The most that any one control plane reports. coder-keys audit lists them.",
          "gridPos": {"x": 16, "y": 4, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "max(coder_keys_untracked_keys{job=\"coder-keys\", object_namespace=~\"$namespace\"}) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "orange", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 6,
          "type": "stat",
          "title": "Cleanup records",
          "gridPos": {"x": 20, "y": 4, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "count(max by (namespace, record) (coder_keys_cleanup_record_due_timestamp_seconds{job=\"coder-keys\"})) or vector(0)",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [{"color": "green", "value": null}, {"color": "orange", "value": 1}]
              }
            },
            "overrides": []
          }
        },
        {
          "id": 7,
          "type": "table",
          "title": "Objects that are stalled or still reconciling",
          "gridPos": {"x": 0, "y": 8, "w": 24, "h": 6},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "max by (kind, object_namespace, name, type, reason) (coder_keys_condition{job=\"coder-keys\", object_namespace=~\"$namespace\", type!=\"Ready\"}) == 1",
              "instant": true,
              "format": "table"
            }
          ],
          "fieldConfig": {"defaults": {"noValue": "None"}, "overrides": []},
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true, "Value": true}}}]
        },
        {
          "id": 8,
          "type": "timeseries",
          "title": "Key age, oldest 20",
          "gridPos": {"x": 0, "y": 14, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "topk(20, time() - max by (object_namespace, name) (coder_keys_key_issued_timestamp_seconds{job=\"coder-keys\", object_namespace=~\"$namespace\"}))",
              "legendFormat": "{{object_namespace}}/{{name}}"
            }
          ],
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []}
        },
        {
          "id": 9,
          "type": "timeseries",
          "title": "Time to the next rotation, nearest 20",
          "gridPos": {"x": 12, "y": 14, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "bottomk(20, max by (object_namespace, name) (coder_keys_key_next_rotation_timestamp_seconds{job=\"coder-keys\", object_namespace=~\"$namespace\"}) - time())",
              "legendFormat": "{{object_namespace}}/{{name}}"
            }
          ],
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []}
        },
        {
          "id": 10,
          "type": "timeseries",
          "title": "Time to the forced revocation of a replaced key, nearest 20",
          "gridPos": {"x": 0, "y": 22, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "bottomk(20, max by (object_namespace, name) (coder_keys_key_forced_revocation_timestamp_seconds{job=\"coder-keys\", object_namespace=~\"$namespace\"}) - time())",
              "legendFormat": "{{object_namespace}}/{{name}}"
            }
          ],
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []}
        },
        {
          "id": 11,
          "type": "timeseries",
          "title": "Time to token expiry",
          "gridPos": {"x": 12, "y": 22, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "max by (object_namespace, name) (coder_keys_token_expiry_timestamp_seconds{job=\"coder-keys\", object_namespace=~\"$namespace\"}) - time()",
              "legendFormat": "{{object_namespace}}/{{name}}"
            }
          ],
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []}
        },
        {
          "id": 12,
          "type": "timeseries",
          "title": "Requests to Coder",
          "gridPos": {"x": 0, "y": 30, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (call, code) (rate(coder_keys_coder_request_duration_seconds_count{job=\"coder-keys\"}[$__rate_interval]))",
              "legendFormat": "{{call}} {{code}}"
            }
          ],
          "fieldConfig": {"defaults": {"unit": "reqps"}, "overrides": []}
        },
        {
          "id": 13,
          "type": "timeseries",
          "title": "Coder's response time, 95th percentile",
          "gridPos": {"x": 12, "y": 30, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$datasource"},
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.95, sum by (call, le) (rate(coder_keys_coder_request_duration_seconds_bucket{job=\"coder-keys\"}[$__rate_interval])))",
              "legendFormat": "{{call}}"
            }
          ],
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []}
        }
      ]
    }


---
# Source: coder-keys/templates/monitoring.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: coder-keys
  namespace: "coder-keys"
  labels:
    app.kubernetes.io/name: coder-keys
spec:
  groups:
  - interval: 15s
    name: coder-keys
    rules:
    - alert: CoderKeysOperatorDown
      annotations:
        description: Without a leader, no key is rotated or revoked and no token is
          renewed. Check the operator's pods and their logs, then Prometheus's targets.
        summary: No coder-keys replica is both leading and being scraped.
      expr: |-
        (
          group by (namespace) (last_over_time(leader_election_master_status{job="coder-keys", name="coder-keys"}[1h]))
          or on () vector(1)
        )
        unless on () leader_election_master_status{job="coder-keys", name="coder-keys"} == 1
      for: 1m
      labels:
        severity: critical
    - alert: CoderKeysRevocationPending
      annotations:
        description: A revoked key of {{ $labels.object_namespace }}/{{ $labels.name
          }} is still valid in Coder. Run coder-keys status -n {{ $labels.object_namespace
          }} {{ $labels.name }}, or delete the key in Coder.
        summary: A key that a person has revoked or deleted is still valid.
      expr: max by (namespace, kind, object_namespace, name) (coder_keys_key_revocation_pending{job="coder-keys"})
        == 1
      for: 1m
      labels:
        severity: critical
    - alert: CoderKeysRolloutStuck
      annotations:
        description: A rollout to the new key of {{ $labels.object_namespace }}/{{ $labels.name
          }} is stuck, and pods on the old key exit at its deadline. Run coder-keys
          status -n {{ $labels.object_namespace }} {{ $labels.name }}.
        summary: Gateways are not moving to their new key.
      expr: max by (namespace, kind, object_namespace, name) (coder_keys_stuck_consumers{job="coder-keys"})
        > 0
      labels:
        severity: warning
    - alert: CoderKeysKillSwitchPulled
      annotations:
        description: The gateways of {{ $labels.object_namespace }}/{{ $labels.name
          }} have no working key. Find out who deleted it. To issue a new one, run coder-keys
          rotate -n {{ $labels.object_namespace }} {{ $labels.name }}.
        summary: A current key was deleted in Coder, and no new one is issued.
      expr: max by (namespace, kind, object_namespace, name) (coder_keys_key_kill_switch{job="coder-keys"})
        == 1
      for: 1m
      labels:
        severity: critical
    - alert: CoderKeysUndecodableObject
      annotations:
        description: '{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name
          }} holds a value that cannot be decoded. The operator''s log names the field.
          Correct it with kubectl edit --subresource=status.'
        summary: The operator cannot read a field of an object.
      expr: max by (namespace, kind, object_namespace, name) (coder_keys_undecodable{job="coder-keys"})
        == 1
      for: 1m
      labels:
        severity: critical
    - alert: CoderKeysStalled
      annotations:
        description: '{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name
          }} is stalled: {{ $labels.reason }}. Its condition''s message says what to
          do.'
        summary: A key or control plane needs a person.
      expr: |-
        max by (namespace, kind, object_namespace, name, reason) (
          coder_keys_condition{job="coder-keys", type="Stalled", reason!~"RolloutStuck|KeyDeletedExternally"}
        ) == 1
      for: 5m
      labels:
        severity: warning
    - alert: CoderKeysNotReady
      annotations:
        description: '{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name
          }} has not been Ready for 15 minutes. Its condition''s message says what it
          waits for.'
        summary: A key or control plane is not becoming Ready.
      expr: |-
        max by (namespace, kind, object_namespace, name) (
          coder_keys_condition{job="coder-keys", type="Ready", reason!="Suspended"}
        ) == 0
        unless on (namespace, kind, object_namespace, name) (
          coder_keys_condition{job="coder-keys", type="Stalled"} == 1
          or coder_keys_deletion_timestamp_seconds{job="coder-keys"}
          or coder_keys_key_kill_switch{job="coder-keys"} == 1
          or coder_keys_key_revocation_pending{job="coder-keys"} == 1
        )
      for: 15m
      labels:
        severity: warning
    - alert: CoderKeysRotationOverdue
      annotations:
        description: The rotation of {{ $labels.object_namespace }}/{{ $labels.name
          }} is over 30 minutes late. Run coder-keys status -n {{ $labels.object_namespace
          }} {{ $labels.name }}.
        summary: A key that is due has not been replaced.
      expr: |-
        (
          min by (namespace, kind, object_namespace, name) (
            min_over_time(coder_keys_key_next_rotation_timestamp_seconds{job="coder-keys"}[1h]) < time()
          ) > max by (namespace, kind, object_namespace, name) (
            coder_keys_key_issued_timestamp_seconds{job="coder-keys"}
          )
          or max by (namespace, kind, object_namespace, name) (
            coder_keys_condition{job="coder-keys", type="Reconciling", reason="RotationBlocked"}
          ) == 1
        )
        unless on (namespace, kind, object_namespace, name) coder_keys_key_suspended{job="coder-keys"} == 1
      for: 30m
      labels:
        severity: warning
    - alert: CoderKeysKeyTooOld
      annotations:
        description: The key of {{ $labels.object_namespace }}/{{ $labels.name }} is
          {{ $value | humanizeDuration }} old. Run coder-keys rotate -n {{ $labels.object_namespace
          }} {{ $labels.name }}, and check its interval.
        summary: A key has not been replaced for too long.
      expr: |-
        time() - max by (namespace, kind, object_namespace, name) (
          coder_keys_key_issued_timestamp_seconds{job="coder-keys"}
          unless coder_keys_key_kill_switch{job="coder-keys"} == 1
        ) > 90 * 86400
      for: 1h
      labels:
        severity: warning
    - alert: CoderKeysSuspendedTooLong
      annotations:
        description: Nothing of {{ $labels.object_namespace }}/{{ $labels.name }} is
          rotated, and its replaced keys stay valid. Run coder-keys resume -n {{ $labels.object_namespace
          }} {{ $labels.name }}.
        summary: A key object has been suspended for over a day.
      expr: |-
        time() - max by (namespace, kind, object_namespace, name) (
          coder_keys_key_suspended_timestamp_seconds{job="coder-keys"}
        ) > 86400
      labels:
        severity: warning
    - alert: CoderKeysOldKeyStillInUse
      annotations:
        description: 'A replaced key of {{ $labels.object_namespace }}/{{ $labels.name
          }} has outlived its grace period. Time until it is deleted, in use or not:
          {{ $value | humanizeDuration }}. Restart whatever still uses it.'
        summary: Gateways that still use a replaced key will exit when it is deleted.
      expr: |-
        max by (namespace, kind, object_namespace, name) (
          coder_keys_key_forced_revocation_timestamp_seconds{job="coder-keys"} - time()
          and coder_keys_key_grace_end_timestamp_seconds{job="coder-keys"} < time()
          and (
            coder_keys_key_grace_end_timestamp_seconds{job="coder-keys"} < time() - 15 * 60
            or coder_keys_key_forced_revocation_timestamp_seconds{job="coder-keys"} < time() + 60 * 60
          )
          unless coder_keys_key_suspended{job="coder-keys"} == 1
        )
      for: 1m
      labels:
        severity: critical
    - alert: CoderKeysTokenNearExpiry
      annotations:
        description: 'Time left for the token of {{ $labels.object_namespace }}/{{ $labels.name
          }}: {{ $value | humanizeDuration }}. After that, no key can be rotated or
          revoked until a person supplies a new token. Check the control plane''s condition,
          or run coder-keys connect.'
        summary: The operator's Coder token is running out.
      expr: |-
        max by (namespace, kind, object_namespace, name) (
          coder_keys_token_expiry_timestamp_seconds{job="coder-keys"} - time()
        ) < clamp(
          max by (namespace, kind, object_namespace, name) (
            max_over_time((coder_keys_token_expiry_timestamp_seconds{job="coder-keys"} - time())[3d:5m])
          ) / 2,
          0, 2 * 24 * 60 * 60
        )
      for: 5m
      labels:
        severity: critical
    - alert: CoderKeysDeletionStuck
      annotations:
        description: '{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name
          }} has been in deletion for 10 minutes. Its condition''s message says why.
          Removing the finalizer would leave its keys valid.'
        summary: A deleted object's keys may still be valid.
      expr: |-
        max by (namespace, kind, object_namespace, name) (
          coder_keys_deletion_timestamp_seconds{job="coder-keys"}
        ) < time()
      for: 10m
      labels:
        severity: warning
    - alert: CoderKeysCleanupRecordWaiting
      annotations:
        description: The cleanup record {{ $labels.record }} is not being finished.
          Run coder-keys audit, and connect a control plane to the Coder that it names.
        summary: Keys of a deleted object may still be valid in Coder.
      expr: |-
        max by (namespace, record) (
          coder_keys_cleanup_record_served{job="coder-keys"} == 0
          or coder_keys_cleanup_record_due_timestamp_seconds{job="coder-keys"} < time()
        )
      for: 30m
      labels:
        severity: warning


---
# Source: coder-keys/templates/monitoring.yaml
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: coder-keys
  namespace: "coder-keys"
  labels:
    app.kubernetes.io/name: coder-keys
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: coder-keys
  endpoints:
    - port: metrics
      path: /metrics
      interval: 15s
      scheme: https
      # Each replica signs its own certificate, so it is sent a token that is good for nothing but metrics.
      tlsConfig:
        insecureSkipVerify: true
      authorization:
        credentials:
          name: coder-keys-metrics-reader
          key: token


