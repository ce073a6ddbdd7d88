---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: coderaigatewaykeys.coder.com
spec:
  group: coder.com
  names:
    categories:
    - coder
    kind: CoderAIGatewayKey
    listKind: CoderAIGatewayKeyList
    plural: coderaigatewaykeys
    shortNames:
    - gatewaykey
    - gatewaykeys
    singular: coderaigatewaykey
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.secretName
      name: Secret
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.currentKey.issuedAt
      name: Key Age
      type: date
    - jsonPath: .status.nextRotationTime
      name: Next Rotation
      type: string
    - jsonPath: .status.currentKey.serial
      name: Serial
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CoderAIGatewayKey keeps a Coder AI Gateway key in a Secret, rotates
          it, and revokes it when the object is deleted.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says where the key goes and when it is replaced.
            properties:
              controlPlaneRef:
                description: |-
                  ControlPlaneRef names the CoderControlPlane, in this namespace, whose token creates and deletes the keys.
                  That control plane must set spec.aiGateway.allowKeys. Immutable.
                properties:
                  name:
                    description: Name is the name of the CoderControlPlane.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the name of a CoderControlPlane in this namespace:
                        lower-case letters, digits, ''-'' and ''.'''
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: controlPlaneRef is immutable; delete and re-create the
                    object to use another control plane
                  rule: self == oldSelf
              deletionPolicy:
                default: Revoke
                description: |-
                  DeletionPolicy says what deleting this object does. Revoke deletes all its keys at once.
                  Retain leaves the Secret and the current key to you, and a replaced key that you put back in the Secret. It
                  deletes the rest.
                enum:
                - Revoke
                - Retain
                type: string
              restartConsumers:
                default: true
                description: |-
                  RestartConsumers rolls the Deployments, StatefulSets, DaemonSets and Argo Rollouts that read the key whenever it
                  is replaced. A gateway reads its key only at start, so turn this off only if something else restarts them.
                type: boolean
              rotation:
                default: {}
                description: Rotation says when the key is replaced and how long the
                  replaced key stays valid.
                properties:
                  consumerWaitSeconds:
                    default: 86400
                    description: |-
                      ConsumerWaitSeconds is how much longer than the grace period a replaced key stays valid while Coder reports it
                      in use: up to 7 days, and 1 day by default. Then the key is deleted, and gateways still on it exit and come
                      back with the Secret's key. With 0 it is deleted as the grace period ends.
                    format: int64
                    maximum: 604800
                    minimum: 0
                    type: integer
                  gracePeriodSeconds:
                    default: 3600
                    description: |-
                      GracePeriodSeconds is how long a replaced key stays valid at least, for its consumers to load the new one:
                      from 10 minutes to 7 days. The default is 1 hour.
                    format: int64
                    maximum: 604800
                    minimum: 600
                    type: integer
                  intervalSeconds:
                    default: 2592000
                    description: |-
                      IntervalSeconds is how long a key stays in the Secret before a scheduled rotation replaces it: from 1 day to
                      365 days, or 0 for no schedule. Coder never expires a key, so the default is 30 days.
                    format: int64
                    maximum: 31536000
                    minimum: 0
                    type: integer
                    x-kubernetes-validations:
                    - message: must be 0 (no scheduled rotation) or between 86400
                        (1 day) and 31536000 (365 days)
                      rule: self == 0 || self >= 86400
                  revokeBelowSerial:
                    description: |-
                      RevokeBelowSerial deletes every key with a lower serial now, with no grace period, also under suspend. Use it
                      for a stolen key. If that includes the current key, the operator tries to replace it first and deletes it
                      either way. Lowering the value undoes nothing. A value more than a million above status.nextSerial revokes the
                      keys issued so far, once.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  trigger:
                    description: |-
                      Trigger rotates the key once whenever it takes a new, non-empty value. The value that the object is created
                      with rotates nothing.
                    maxLength: 1024
                    type: string
                  window:
                    description: Window defers scheduled rotations to its next opening.
                      Triggers, repairs and revocations ignore it.
                    properties:
                      durationSeconds:
                        default: 3600
                        description: 'DurationSeconds is how long the window stays
                          open: from 1 minute to 7 days. The default is 1 hour.'
                        format: int64
                        maximum: 604800
                        minimum: 60
                        type: integer
                      schedule:
                        description: Schedule says when the window opens, as a cron
                          line of five fields. "0 9 * * TUE" is each Tuesday at 09:00.
                        maxLength: 256
                        minLength: 1
                        type: string
                      timeZone:
                        default: UTC
                        description: TimeZone is the IANA name of the schedule's time
                          zone, such as Europe/Berlin.
                        maxLength: 64
                        type: string
                    required:
                    - schedule
                    type: object
                type: object
                x-kubernetes-validations:
                - message: gracePeriodSeconds must be shorter than intervalSeconds
                  rule: '!has(self.intervalSeconds) || !has(self.gracePeriodSeconds)
                    || self.intervalSeconds == 0 || self.gracePeriodSeconds < self.intervalSeconds'
              secretName:
                description: |-
                  SecretName is the Secret, in this namespace, that gets the key under the data key "key". The operator creates
                  and owns it, and leaves alone an existing Secret that this object does not own. Immutable.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'must be a Secret name: lower-case letters, digits, ''-''
                    and ''.'', starting and ending with a letter or digit'
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                - message: secretName is immutable; delete and re-create the object
                    to move the key to another Secret
                  rule: self == oldSelf
              secretTemplate:
                description: SecretTemplate holds labels and annotations that the
                  operator keeps on the Secret.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: 'Annotations are kept on the Secret: up to 64, with
                      values of 16,384 characters in all.'
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a name of up to 63 letters, digits,
                        '-', '_' and '.', after an optional prefix such as example.com/
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && k.indexOf('/') <= 253)
                    - message: keys that start with coder.com/ are the operator's
                        own
                      rule: self.all(k, !k.startsWith('coder.com/'))
                    - message: the values may have 16384 characters in all
                      rule: self.map(k, self[k].size()).sum() <= 16384
                  labels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: 'Labels are kept on the Secret: up to 64.'
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a name of up to 63 letters, digits,
                        '-', '_' and '.', after an optional prefix such as example.com/
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && k.indexOf('/') <= 253)
                    - message: app.kubernetes.io/managed-by and keys that start with
                        coder.com/ are the operator's own
                      rule: self.all(k, !k.startsWith('coder.com/') && k != 'app.kubernetes.io/managed-by')
                type: object
              suspend:
                description: |-
                  Suspend stops the operator from creating and retiring keys. Deleting the object and
                  rotation.revokeBelowSerial still work.
                type: boolean
            required:
            - controlPlaneRef
            - secretName
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status records the object's keys and deadlines. It holds
              no key, and nothing derived from one.
            properties:
              answerMismatchGeneration:
                description: |-
                  AnswerMismatchGeneration is the generation in which Coder's answer to a create did not match the request.
                  No key is created until the spec changes. 0 means no mismatch.
                format: int64
                type: integer
              appliedGeneration:
                description: AppliedGeneration is the latest generation for which
                  nothing was left to do.
                format: int64
                type: integer
              conditions:
                description: Conditions are Ready, Reconciling and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              consecutiveIssueFailures:
                description: |-
                  ConsecutiveIssueFailures counts the create requests with an uncertain outcome, and the failed Secret writes,
                  since a key last reached the Secret.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              consumerRestart:
                description: ConsumerRestart tracks the restart of the workloads that
                  use the Secret, for the current key.
                properties:
                  finished:
                    description: Finished is true when the round has dealt with every
                      workload.
                    type: boolean
                  refusals:
                    description: |-
                      Refusals say what the API server did not let the round list or roll. There may then be more consumers than
                      status shows.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  restarted:
                    description: Restarted lists the workloads, as Kind/name, that
                      the round has rolled.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  round:
                    description: |-
                      Round is 1 for the restart that follows a new key, and 2 for the one that follows when a replaced key is still
                      in use after its grace period.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                required:
                - round
                type: object
              consumers:
                description: Consumers are the workloads and other pods that read
                  the Secret, as last seen on their way to the current key.
                items:
                  description: CoderConsumer is a workload, or the owner of other
                    pods, that reads the key.
                  properties:
                    failingSince:
                      description: FailingSince is when the rollout was first seen
                        to report a failure. A minute later it is Stuck.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    kind:
                      description: Kind is Deployment, StatefulSet, DaemonSet or Rollout.
                        For other pods it is their owner's kind, or Pod.
                      type: string
                    lastProgressTime:
                      description: LastProgressTime is when the rollout was last seen
                        to start or to move.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    message:
                      description: |-
                        Message says why the consumer is Stuck or Manual, or what else a person should know, such as that the roll
                        interrupts it.
                      type: string
                    name:
                      description: Name is the consumer's name in this namespace.
                      type: string
                    oldPodCount:
                      description: OldPodCount is the number of such pods.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    oldPods:
                      description: OldPods names the first 10 running pods that may
                        still have an older key.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    pods:
                      description: Pods is how many pods the consumer should have.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    state:
                      description: State says how far the consumer has come.
                      type: string
                    updatedPods:
                      description: UpdatedPods is how many are ready on the current
                        key.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                  required:
                  - kind
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              currentKey:
                description: CurrentKey is the key in the Secret.
                properties:
                  deploymentID:
                    description: DeploymentID identifies the Coder deployment that
                      has the key.
                    type: string
                  id:
                    description: ID is Coder's ID for the key, not the key.
                    type: string
                  issuedAt:
                    description: IssuedAt is when the key was written to the Secret.
                    format: date-time
                    pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                    type: string
                  name:
                    description: Name is the key's name in Coder.
                    type: string
                  revoked:
                    description: This is true once Coder is known to have the key
                      no more, for whatever cause.
                    type: boolean
                  serial:
                    description: Serial counts the object's create requests, from
                      0.
                    format: int64
                    type: integer
                  use:
                    description: Use says whether a gateway is connected with the
                      key.
                    type: string
                required:
                - id
                - issuedAt
                - name
                - serial
                type: object
              deletionStartTime:
                description: DeletionStartTime is when the operator first tried to
                  delete this object's keys.
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              deploymentChangedGeneration:
                description: |-
                  DeploymentChangedGeneration is the generation in which the control plane was found to reach another Coder
                  deployment, or a new URL that lacks the current key. A spec change accepts that deployment. 0 means no change.
                format: int64
                type: integer
              deploymentID:
                description: DeploymentID identifies the Coder deployment in which
                  this object creates its keys.
                type: string
              formerDeployments:
                description: |-
                  FormerDeployments may still hold keys of this object. Each goes to a cleanup record once its keys are replaced
                  and past their grace period.
                items:
                  description: CoderFormerDeployment is a Coder deployment that an
                    object has moved away from.
                  properties:
                    belowSerial:
                      description: BelowSerial is above the serial of every key that
                        was requested there.
                      format: int64
                      type: integer
                    deploymentID:
                      description: DeploymentID identifies the deployment.
                      type: string
                    url:
                      description: URL is where it was last reached.
                      type: string
                  required:
                  - belowSerial
                  - deploymentID
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              handedOverKey:
                description: |-
                  HandedOverKey is the key that the Secret held when a person handed it to this object.
                  The operator deletes it only if it is also among inheritedKeys.
                properties:
                  deploymentID:
                    description: DeploymentID identifies the Coder deployment that
                      has the key.
                    type: string
                  id:
                    description: ID is Coder's ID for the key, not the key.
                    type: string
                  inherited:
                    description: Inherited is true once the key has been put among
                      inheritedKeys.
                    type: boolean
                  name:
                    description: Name is the key's name in Coder.
                    type: string
                  use:
                    description: Use says whether a gateway is connected with the
                      key.
                    type: string
                type: object
              history:
                description: History describes the last 100 keys that reached the
                  Secret, oldest first.
                items:
                  description: CoderAIGatewayKeyHistoryEntry is the life of one key.
                  properties:
                    cause:
                      description: Cause says why the key was issued. It is empty
                        if status lost that, or predates the history.
                      type: string
                    end:
                      description: End says how the key ended.
                      type: string
                    endedAt:
                      description: EndedAt is when the key was found to be gone from
                        Coder.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    issuedAt:
                      description: IssuedAt is when the key was written to the Secret.
                        It is absent if status lost that.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    name:
                      description: Name is the key's name in Coder.
                      type: string
                    replacedAt:
                      description: ReplacedAt is when a newer key took its place in
                        the Secret.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    trigger:
                      description: Trigger is the first 64 characters of the value
                        that spec.rotation.trigger had then.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              inheritedKeys:
                description: |-
                  InheritedKeys were given to this object by the Secret's annotation coder.com/retire-old-key. Each is deleted
                  after a grace period, once it is unused, and never at a deadline. One that is gone sooner stays until then.
                items:
                  description: CoderAIGatewayKeyInherited records a key that a person
                    has handed over for deletion.
                  properties:
                    id:
                      description: ID is Coder's ID for the key, not the key.
                      type: string
                    inheritedAt:
                      description: InheritedAt is when the key's grace period started.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    name:
                      description: Name is the key's name in Coder.
                      type: string
                    use:
                      description: Use says whether a gateway is connected with the
                        key.
                      type: string
                  required:
                  - id
                  - inheritedAt
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              killSwitch:
                description: |-
                  KillSwitch holds the rotation fields as they were when the kill switch was pulled. A new trigger, or a change to
                  one of the others, lifts it.
                properties:
                  consumerWaitSeconds:
                    description: ConsumerWaitSeconds is that of spec.rotation.
                    format: int64
                    type: integer
                  gracePeriodSeconds:
                    description: GracePeriodSeconds is that of spec.rotation.
                    format: int64
                    type: integer
                  intervalSeconds:
                    description: IntervalSeconds is that of spec.rotation.
                    format: int64
                    type: integer
                  rolledBack:
                    description: |-
                      RolledBack is true if Coder has listed keys of this object that are newer than its status, as it does after
                      the cluster has been restored.
                    type: boolean
                  trigger:
                    description: Trigger is that of spec.rotation.
                    type: string
                required:
                - consumerWaitSeconds
                - gracePeriodSeconds
                - intervalSeconds
                type: object
              killSwitchGeneration:
                description: |-
                  KillSwitchGeneration is the generation in which the current key was found deleted in Coder.
                  No key is created until the kill switch is lifted. 0 means that it is off.
                format: int64
                type: integer
              lastCreateAttemptTime:
                description: |-
                  LastCreateAttemptTime is when the latest create request was sent. Orphans are deleted no sooner than the
                  settle window, 5 minutes, after it.
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              lastDriftReissueTime:
                description: LastDriftReissueTime is when a key was last issued because
                  the Secret had lost the current one.
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              lastHandledRevocation:
                description: |-
                  LastHandledRevocation is the latest spec.rotation.revokeBelowSerial that was more than a million above
                  nextSerial. Such a value revokes the keys issued so far, once.
                format: int64
                type: integer
              lastHandledTrigger:
                description: LastHandledTrigger is the latest value of spec.rotation.trigger
                  that a new key has served.
                type: string
              lastUncertainCreateTime:
                description: LastUncertainCreateTime is when a create last ended with
                  its outcome unknown. Its key may appear for a day.
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              nextRotationTime:
                description: NextRotationTime is when the next scheduled rotation
                  starts, with the window taken into account.
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              nextSerial:
                description: NextSerial is the serial that the next create request
                  will use. It only grows, so no key name is used twice.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the latest generation that the
                  operator has processed, or -1 before the first.
                format: int64
                type: integer
              pendingKey:
                description: |-
                  PendingKey marks a create request that may be in flight, or may have landed in Coder.
                  It is stored before each request and cleared afterwards.
                properties:
                  cause:
                    description: Cause says why the key is needed.
                    type: string
                  createAttemptTime:
                    description: CreateAttemptTime is when this marker was stored.
                    format: date-time
                    pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                    type: string
                  name:
                    description: Name is the name of the requested key in Coder.
                    type: string
                  serial:
                    description: Serial is the serial of the requested key.
                    format: int64
                    type: integer
                  trigger:
                    description: Trigger is the value of spec.rotation.trigger that
                      the key serves.
                    type: string
                required:
                - createAttemptTime
                - name
                - serial
                type: object
              retiringKeys:
                description: RetiringKeys have been replaced, and are still to be
                  deleted in Coder.
                items:
                  description: CoderAIGatewayKeyRetiring records a replaced key that
                    is still to be deleted in Coder.
                  properties:
                    deploymentID:
                      description: DeploymentID identifies the Coder deployment that
                        has the key.
                      type: string
                    id:
                      description: ID is Coder's ID for the key, not the key.
                      type: string
                    name:
                      description: Name is the key's name in Coder.
                      type: string
                    replacedAt:
                      description: ReplacedAt is when a newer key took its place in
                        the Secret. Its grace period starts then.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    resumedAt:
                      description: ResumedAt is when a suspension last ended. The
                        key's deadline is a grace period later at least.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    rolledAt:
                      description: |-
                        RolledAt is when the consumers were first rolled away from the key. Its deadline is a grace period later at
                        least.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    serial:
                      description: Serial counts the object's create requests, from
                        0.
                      format: int64
                      type: integer
                    use:
                      description: Use says whether a gateway is connected with the
                        key.
                      type: string
                    warned:
                      description: Warned is true once an Event has said that the
                        key is still in use after its grace period.
                      type: boolean
                  required:
                  - id
                  - name
                  - replacedAt
                  - serial
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              retry:
                description: Retry says why the latest attempt to issue a key failed,
                  and when the next is due.
                properties:
                  attempt:
                    description: Attempt is the marker of the failed attempt, in case
                      its key turns out to be in the Secret after all.
                    properties:
                      cause:
                        description: Cause says why the key is needed.
                        type: string
                      createAttemptTime:
                        description: CreateAttemptTime is when this marker was stored.
                        format: date-time
                        pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                        type: string
                      name:
                        description: Name is the name of the requested key in Coder.
                        type: string
                      serial:
                        description: Serial is the serial of the requested key.
                        format: int64
                        type: integer
                      trigger:
                        description: Trigger is the value of spec.rotation.trigger
                          that the key serves.
                        type: string
                    required:
                    - createAttemptTime
                    - name
                    - serial
                    type: object
                  generation:
                    description: Generation is the generation of the failed attempt.
                      A newer one retries at once.
                    format: int64
                    type: integer
                  message:
                    description: Message says what went wrong.
                    type: string
                  reason:
                    description: Reason is the condition reason until the next attempt.
                    type: string
                  refusals:
                    description: Refusals counts the attempts in a row that certainly
                      created nothing.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  time:
                    description: Time is the earliest time of the next attempt.
                    format: date-time
                    pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$
                    type: string
                required:
                - generation
                - message
                - reason
                - time
                type: object
              revokedBelowSerial:
                description: RevokedBelowSerial is the serial below which every key
                  is revoked. It only grows.
                format: int64
                type: integer
              suspendedAt:
                description: SuspendedAt is when the operator first saw spec.suspend
                  set.
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              sweptBelowSerial:
                description: |-
                  SweptBelowSerial is the value of nextSerial when orphans were last deleted. It tells an orphan that the
                  operator deleted from a key that a person revoked.
                format: int64
                type: integer
              url:
                description: URL is where that deployment was last reached.
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
