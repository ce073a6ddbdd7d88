# A Prometheus rule file, for a scrape job named coder-keys. docs/monitoring.md has the remedies.
# Every replica serves every series, so each rule takes a max by object: two replicas raise one alert.
groups:
  - name: coder-keys
    # With a scrape every 15 s, an alert that waits a minute fires within two.
    interval: 15s
    rules:
      # The first part names the namespace of an operator that was seen lately; the second needs no series at all.
      - alert: CoderKeysOperatorDown
        expr: |-
          (
            group by (namespace) (last_over_time(leader_election_master_status{job="coder-keys", name="coder-keys"}[1h]))
            or on () vector(1)
          )
          unless on () leader_election_master_status{job="coder-keys", name="coder-keys"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No coder-keys replica is both leading and being scraped.
          description: >-
            Without a leader, no key is rotated or revoked and no token is renewed.
            Check the operator's pods and their logs, then Prometheus's targets.

      - alert: CoderKeysRevocationPending
        expr: |-
          max by (namespace, kind, object_namespace, name) (coder_keys_key_revocation_pending{job="coder-keys"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A key that a person has revoked or deleted is still valid.
          description: >-
            A revoked key of {{ $labels.object_namespace }}/{{ $labels.name }} is still valid in Coder.
            Run coder-keys status -n {{ $labels.object_namespace }} {{ $labels.name }}, or delete the key in Coder.

      # The operator has waited a minute already. The consumers tell even while another reason is shown.
      - alert: CoderKeysRolloutStuck
        expr: |-
          max by (namespace, kind, object_namespace, name) (coder_keys_stuck_consumers{job="coder-keys"}) > 0
        labels:
          severity: warning
        annotations:
          summary: Gateways are not moving to their new key.
          description: >-
            A rollout to the new key of {{ $labels.object_namespace }}/{{ $labels.name }} is stuck, and pods on the old
            key exit at its deadline. Run coder-keys status -n {{ $labels.object_namespace }} {{ $labels.name }}.

      - alert: CoderKeysKillSwitchPulled
        expr: |-
          max by (namespace, kind, object_namespace, name) (coder_keys_key_kill_switch{job="coder-keys"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A current key was deleted in Coder, and no new one is issued.
          description: >-
            The gateways of {{ $labels.object_namespace }}/{{ $labels.name }} have no working key. Find out who deleted
            it. To issue a new one, run coder-keys rotate -n {{ $labels.object_namespace }} {{ $labels.name }}.

      - alert: CoderKeysUndecodableObject
        expr: |-
          max by (namespace, kind, object_namespace, name) (coder_keys_undecodable{job="coder-keys"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The operator cannot read a field of an object.
          description: >-
            {{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} holds a value that cannot be decoded.
            The operator's log names the field. Correct it with kubectl edit --subresource=status.

      # The two reasons that are left out have alerts of their own.
      - alert: CoderKeysStalled
        expr: |-
          max by (namespace, kind, object_namespace, name, reason) (
            coder_keys_condition{job="coder-keys", type="Stalled", reason!~"RolloutStuck|KeyDeletedExternally"}
          ) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A key or control plane needs a person.
          description: >-
            {{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} is stalled: {{ $labels.reason }}.
            Its condition's message says what to do.

      # The reason is left out, so that an object that goes from one trouble to another still alerts.
      - alert: CoderKeysNotReady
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
        annotations:
          summary: A key or control plane is not becoming Ready.
          description: >-
            {{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} has not been Ready for 15 minutes.
            Its condition's message says what it waits for.

      # When a window closes unused, the next rotation moves to the following one.
      # So this looks for any due time of the last hour that no new key has served.
      - alert: CoderKeysRotationOverdue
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
        annotations:
          summary: A key that is due has not been replaced.
          description: >-
            The rotation of {{ $labels.object_namespace }}/{{ $labels.name }} is over 30 minutes late.
            Run coder-keys status -n {{ $labels.object_namespace }} {{ $labels.name }}.

      # The chart puts metrics.prometheusRule.maxKeyAgeDays in place of the 90.
      - alert: CoderKeysKeyTooOld
        expr: |-
          time() - max by (namespace, kind, object_namespace, name) (
            coder_keys_key_issued_timestamp_seconds{job="coder-keys"}
            unless coder_keys_key_kill_switch{job="coder-keys"} == 1
          ) > 90 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A key has not been replaced for too long.
          description: >-
            The key of {{ $labels.object_namespace }}/{{ $labels.name }} is {{ $value | humanizeDuration }} old.
            Run coder-keys rotate -n {{ $labels.object_namespace }} {{ $labels.name }}, and check its interval.

      - alert: CoderKeysSuspendedTooLong
        expr: |-
          time() - max by (namespace, kind, object_namespace, name) (
            coder_keys_key_suspended_timestamp_seconds{job="coder-keys"}
          ) > 86400
        labels:
          severity: warning
        annotations:
          summary: A key object has been suspended for over a day.
          description: >-
            Nothing of {{ $labels.object_namespace }}/{{ $labels.name }} is rotated, and its replaced keys stay valid.
            Run coder-keys resume -n {{ $labels.object_namespace }} {{ $labels.name }}.

      # The operator restarts the consumers again as the grace period ends.
      # That gets 15 minutes to work, unless the deadline is near. The value is the time left.
      - alert: CoderKeysOldKeyStillInUse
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
        annotations:
          summary: Gateways that still use a replaced key will exit when it is deleted.
          description: >-
            A replaced key of {{ $labels.object_namespace }}/{{ $labels.name }} has outlived its grace period.
            Time until it is deleted, in use or not: {{ $value | humanizeDuration }}. Restart whatever still uses it.

      # A token is renewed with two thirds of its life left. Where Coder caps that life below three days,
      # a healthy token has under two days left, so the time left must also have halved.
      - alert: CoderKeysTokenNearExpiry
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
        annotations:
          summary: The operator's Coder token is running out.
          description: >-
            Time left for the token of {{ $labels.object_namespace }}/{{ $labels.name }}:
            {{ $value | humanizeDuration }}. After that, no key can be rotated or revoked until a person supplies
            a new token. Check the control plane's condition, or run coder-keys connect.

      - alert: CoderKeysDeletionStuck
        expr: |-
          max by (namespace, kind, object_namespace, name) (
            coder_keys_deletion_timestamp_seconds{job="coder-keys"}
          ) < time()
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A deleted object's keys may still be valid.
          description: >-
            {{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} has been in deletion for 10 minutes.
            Its condition's message says why. Removing the finalizer would leave its keys valid.

      # A record that a control plane serves may wait a day, in case a create lands late.
      - alert: CoderKeysCleanupRecordWaiting
        expr: |-
          max by (namespace, record) (
            coder_keys_cleanup_record_served{job="coder-keys"} == 0
            or coder_keys_cleanup_record_due_timestamp_seconds{job="coder-keys"} < time()
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Keys of a deleted object may still be valid in Coder.
          description: >-
            The cleanup record {{ $labels.record }} is not being finished.
            Run coder-keys audit, and connect a control plane to the Coder that it names.
