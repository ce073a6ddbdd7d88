# All that the first release stored in a cluster, as kubectl printed it, against a simulated Coder. It has one object in
# its grace period, and the record of another whose create may still land. Never edit this file.
apiVersion: v1
items:
- apiVersion: coder.com/v1alpha1
  kind: CoderControlPlane
  metadata:
    creationTimestamp: "2027-01-02T14:57:50Z"
    finalizers:
    - coder.com/control-plane-cleanup
    generation: 1
    name: coder
    namespace: team-a
    uid: 511b84a8-ae7e-4979-96e2-9bf34454bb0b
  spec:
    aiGateway:
      allowKeys: true
    allowPlainHTTP: false
    connectionSecretName: coder-connection
    renewToken: true
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T14:57:53Z"
      message: Connected to http://127.0.0.1:39841 as admin.
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2027-01-02T14:57:53Z"
      message: Connected to http://127.0.0.1:39841 as admin.
      observedGeneration: 1
      reason: Ready
      status: "False"
      type: Reconciling
    - lastTransitionTime: "2027-01-02T14:57:53Z"
      message: Connected to http://127.0.0.1:39841 as admin.
      observedGeneration: 1
      reason: Ready
      status: "False"
      type: Stalled
    deploymentID: 5a1f6b7c-15d1-465f-a509-f90f3d0f922b
    observedConnectionVersion: "392"
    observedGeneration: 1
    operatorAccessReady: true
    operatorTokenSecretRef:
      key: token
      name: coder-operator-token
    tokenExpiryTime: "2027-01-09T14:57:55Z"
    url: http://127.0.0.1:39841
    username: admin
    version: v2.36.0
- apiVersion: coder.com/v1alpha1
  kind: CoderAIGatewayKey
  metadata:
    creationTimestamp: "2027-01-02T14:57:55Z"
    finalizers:
    - coder.com/ai-gateway-key-cleanup
    generation: 2
    name: gateway
    namespace: team-a
    uid: 8aaf9192-be48-41e2-a523-c125947966fe
  spec:
    controlPlaneRef:
      name: coder
    deletionPolicy: Revoke
    restartConsumers: true
    rotation:
      consumerWaitSeconds: 86400
      gracePeriodSeconds: 3600
      intervalSeconds: 2592000
      trigger: march
    secretName: gateway
  status:
    appliedGeneration: 2
    conditions:
    - lastTransitionTime: "2027-01-02T14:57:56Z"
      message: Replaced key ck8s-8aaf9192be4841e2a523c125947966fe-0 stays valid until
        2027-01-02T15:58:00Z at least. No action is needed.
      observedGeneration: 2
      reason: WaitingForGracePeriod
      status: "True"
      type: Ready
    - lastTransitionTime: "2027-01-02T14:57:59Z"
      message: Replaced key ck8s-8aaf9192be4841e2a523c125947966fe-0 stays valid until
        2027-01-02T15:58:00Z at least. No action is needed.
      observedGeneration: 2
      reason: WaitingForGracePeriod
      status: "False"
      type: Reconciling
    - lastTransitionTime: "2027-01-02T14:57:56Z"
      message: Replaced key ck8s-8aaf9192be4841e2a523c125947966fe-0 stays valid until
        2027-01-02T15:58:00Z at least. No action is needed.
      observedGeneration: 2
      reason: WaitingForGracePeriod
      status: "False"
      type: Stalled
    consumerRestart:
      finished: true
      round: 1
    currentKey:
      deploymentID: 5a1f6b7c-15d1-465f-a509-f90f3d0f922b
      id: 36e01280-ee43-4a86-8058-c356311a49ee
      issuedAt: "2027-01-02T14:57:59Z"
      name: ck8s-8aaf9192be4841e2a523c125947966fe-1
      serial: 1
    deploymentID: 5a1f6b7c-15d1-465f-a509-f90f3d0f922b
    lastCreateAttemptTime: "2027-01-02T14:57:59Z"
    lastHandledTrigger: march
    nextRotationTime: "2027-02-01T14:57:59Z"
    nextSerial: 2
    observedGeneration: 2
    retiringKeys:
    - deploymentID: 5a1f6b7c-15d1-465f-a509-f90f3d0f922b
      id: 6e432bd6-258c-4be8-bb3e-bfdfa8499adb
      name: ck8s-8aaf9192be4841e2a523c125947966fe-0
      replacedAt: "2027-01-02T14:58:00Z"
      serial: 0
    url: http://127.0.0.1:39841
- apiVersion: v1
  data:
    token: cGtVNnVvWjRLTC1aOUE4cFVKOHp0bXVqb09OWmdJNXpw
    url: aHR0cDovLzEyNy4wLjAuMTozOTg0MQ==
  kind: Secret
  metadata:
    creationTimestamp: "2027-01-02T14:57:50Z"
    name: coder-connection
    namespace: team-a
    uid: ab7de73e-3a4c-4e8a-8a88-6571942d2089
  type: Opaque
- apiVersion: v1
  data:
    token: R20yWXhPOFpJZy1uTHZLUXhvbE05OGFsSTM0aG1PdDdY
    url: aHR0cDovLzEyNy4wLjAuMTozOTg0MQ==
  kind: Secret
  metadata:
    annotations:
      coder.com/next-token-serial: "1"
      coder.com/supplied-token-digest: sha256:2d69d6917a942ae56b7261da3675198f2c7f63bcc80de8ff197bdd47cccd67ba
    creationTimestamp: "2027-01-02T14:57:54Z"
    finalizers:
    - coder.com/control-plane-cleanup
    labels:
      app.kubernetes.io/managed-by: coder-keys
      coder.com/operator-token: "true"
    name: coder-operator-token
    namespace: team-a
    ownerReferences:
    - apiVersion: coder.com/v1alpha1
      controller: true
      kind: CoderControlPlane
      name: coder
      uid: 511b84a8-ae7e-4979-96e2-9bf34454bb0b
    uid: 0cd3296b-06dd-4df9-9758-596f6d0175f7
  type: Opaque
- apiVersion: v1
  data:
    key: U2NsWXlyYmhiM3BqTDRZU09ISVBMSVhYVm5XamtvcVdZVWN1d3N4Y01HNg==
  kind: Secret
  metadata:
    annotations:
      coder.com/ai-gateway-key-digest: sha256:066b5d7bfec31f69cb526b42c5cbb8118ef7c7a2e194bee5eedb19a70ece2799
      coder.com/ai-gateway-key-id: 36e01280-ee43-4a86-8058-c356311a49ee
      coder.com/ai-gateway-key-name: ck8s-8aaf9192be4841e2a523c125947966fe-1
      coder.com/ai-gateway-key-trigger: march
      coder.com/deployment-id: 5a1f6b7c-15d1-465f-a509-f90f3d0f922b
    creationTimestamp: "2027-01-02T14:57:56Z"
    labels:
      app.kubernetes.io/managed-by: coder-keys
    name: gateway
    namespace: team-a
    ownerReferences:
    - apiVersion: coder.com/v1alpha1
      controller: true
      kind: CoderAIGatewayKey
      name: gateway
      uid: 8aaf9192-be48-41e2-a523-c125947966fe
    uid: a78ff348-fc9e-490d-83d5-fadfb3863202
  type: Opaque
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2027-01-02T14:57:57Z"
    generation: 2
    name: gateway
    namespace: team-a
    uid: 9a90d66f-fd5c-47c0-85a9-fba8b0a60e6a
  spec:
    progressDeadlineSeconds: 600
    replicas: 0
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: gateway
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        annotations:
          restart.coder.com/gateway: ck8s-8aaf9192be4841e2a523c125947966fe-1
        labels:
          app: gateway
      spec:
        containers:
        - image: i
          imagePullPolicy: Always
          name: c
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
        volumes:
        - name: v
          secret:
            defaultMode: 420
            secretName: gateway
  status: {}
- apiVersion: v1
  data:
    record.json: |-
      {
        "version": 1,
        "object": "team-a/deleted",
        "owner": "43edb9016849401f974b79be87802104",
        "url": "http://127.0.0.1:39841",
        "deploymentID": "5a1f6b7c-15d1-465f-a509-f90f3d0f922b",
        "keyNames": [
          "ck8s-43edb9016849401f974b79be87802104-1"
        ],
        "keepUntil": "2027-01-03T14:58:01Z"
      }
  immutable: true
  kind: ConfigMap
  metadata:
    creationTimestamp: "2027-01-02T14:58:03Z"
    labels:
      app.kubernetes.io/managed-by: coder-keys
      coder.com/cleanup-record: "true"
    name: cleanup-43edb9016849401f974b79be87802104-e619638c22
    namespace: coder-keys
    uid: 02fc1ef5-5288-4c24-bbb5-e81f01e1d74d
kind: List
