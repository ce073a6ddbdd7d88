# Every field that the first release stores, with made-up values. Never edit this file: add one for new fields.
apiVersion: coder.com/v1alpha1
kind: CoderAIGatewayKey
metadata: {namespace: coder, name: gateway}
spec:
  controlPlaneRef: {name: coder}
  secretName: gateway
  suspend: true
  restartConsumers: false
  deletionPolicy: Retain
  rotation:
    intervalSeconds: 0
    gracePeriodSeconds: 600
    consumerWaitSeconds: 0
    trigger: april
    revokeBelowSerial: 1
    window: {schedule: 0 9 * * TUE, timeZone: Europe/Berlin, durationSeconds: 7200}
status:
  observedGeneration: 5
  appliedGeneration: 4
  nextSerial: 5
  lastCreateAttemptTime: "2030-01-02T03:04:05Z"
  pendingKey: {serial: 4, name: ck8s-0123456789abcdef0123456789abcdef-4, createAttemptTime: "2030-01-02T03:04:05Z", trigger: april, cause: Trigger}
  currentKey:
    serial: 3
    id: cccccccc-0000-4000-8000-000000000003
    name: ck8s-0123456789abcdef0123456789abcdef-3
    deploymentID: dddddddd-0000-4000-8000-000000000001
    issuedAt: "2030-01-02T02:00:00Z"
    revoked: true
  retiringKeys:
    - serial: 0
      id: cccccccc-0000-4000-8000-000000000000
      name: ck8s-0123456789abcdef0123456789abcdef-0
      deploymentID: dddddddd-0000-4000-8000-000000000000
      replacedAt: "2030-01-02T02:00:01Z"
      warned: true
  lastHandledTrigger: march
  nextRotationTime: "2030-02-05T08:00:00Z"
  consecutiveIssueFailures: 2
  lastDriftReissueTime: "2030-01-01T00:00:00Z"
  killSwitchGeneration: 5
  answerMismatchGeneration: 5
  deploymentChangedGeneration: 5
  deploymentID: dddddddd-0000-4000-8000-000000000001
  url: https://coder.example.com
  formerDeployments:
    - {deploymentID: dddddddd-0000-4000-8000-000000000000, url: "https://old.example.com", belowSerial: 1}
  lastUncertainCreateTime: "2030-01-02T01:00:00Z"
  retry:
    time: "2030-01-02T03:04:04.500000Z"
    generation: 5
    refusals: 1
    reason: CoderUnavailable
    message: No key was created.
    attempt: {serial: 3, name: ck8s-0123456789abcdef0123456789abcdef-3, createAttemptTime: "2030-01-02T03:04:03Z", trigger: b, cause: Trigger}
  revokedBelowSerial: 1
  sweptBelowSerial: 3
  consumerRestart: {round: 2, finished: true, restarted: [Deployment/gateway]}
  handedOverKey: {id: eeeeeeee-0000-4000-8000-000000000000, name: by-hand}
  deletionStartTime: "2030-01-02T04:00:00Z"
  conditions:
    - {type: Ready, status: "False", reason: KeyDeletedExternally, message: Change the spec., observedGeneration: 5, lastTransitionTime: "2030-01-02T03:00:00Z"}
    - {type: Reconciling, status: "False", reason: KeyDeletedExternally, message: Change the spec., observedGeneration: 5, lastTransitionTime: "2030-01-02T03:00:00Z"}
    - {type: Stalled, status: "True", reason: KeyDeletedExternally, message: Change the spec., observedGeneration: 5, lastTransitionTime: "2030-01-02T03:00:00Z"}
