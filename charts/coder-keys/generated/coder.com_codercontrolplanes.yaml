---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: codercontrolplanes.coder.com
spec:
  group: coder.com
  names:
    categories:
    - coder
    kind: CoderControlPlane
    listKind: CoderControlPlaneList
    plural: codercontrolplanes
    singular: codercontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.username
      name: User
      type: string
    - jsonPath: .status.tokenExpiryTime
      name: Token Expiry
      type: string
    - jsonPath: .status.version
      name: Version
      priority: 1
      type: string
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
        description: |-
          CoderControlPlane describes a Coder that already runs, and how the operator logs in to it. It has a connection of
          its own, or is shared one from a source.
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
            description: Spec says how to reach Coder and what the operator may do
              there.
            properties:
              aiGateway:
                default: {}
                description: AIGateway says what the operator may do with AI Gateway
                  keys.
                properties:
                  allowKeys:
                    default: false
                    description: AllowKeys lets CoderAIGatewayKey objects in this
                      namespace create keys. Deleting keys is always allowed.
                    type: boolean
                type: object
              allowPlainHTTP:
                default: false
                description: AllowPlainHTTP permits an http:// URL to any host. Loopback,
                  *.svc and *.svc.cluster.local never need it.
                type: boolean
              connectionSecretName:
                description: |-
                  ConnectionSecretName is a Secret in this namespace with the data keys "url", "token" (of a Coder Owner) and,
                  for a private certificate authority, "ca.crt". For a proxy it may have "tls.crt", "tls.key" and "headers" (a
                  Name=value per line). The operator reads it and never writes it. The URL is kept there so that editing this
                  object cannot send the token elsewhere.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'must be a Secret name: lower-case letters, digits, ''-''
                    and ''.'', starting and ending with a letter or digit'
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              renewToken:
                default: true
                description: |-
                  RenewToken has the operator mint a token of its own and keep replacing it, because Coder ends an Owner's token
                  after 7 days. If false, the supplied token is used as it is, and replacing it is up to you.
                type: boolean
              shareWith:
                description: |-
                  ShareWith lists the namespaces whose control planes may create keys through this one. Taking a namespace out
                  stops its creates, never its revocations or its cleanup.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 5000
                type: array
                x-kubernetes-list-type: atomic
              sharedFrom:
                description: |-
                  SharedFrom names a source: a control plane that has the connection, and lists this namespace in shareWith.
                  This control plane then holds nothing secret.
                properties:
                  name:
                    description: Name is the source's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the name of a CoderControlPlane: lower-case
                        letters, digits, ''-'' and ''.'''
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  namespace:
                    description: Namespace is the source's namespace, which is usually
                      the operator's.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                - namespace
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of connectionSecretName and sharedFrom
              rule: has(self.connectionSecretName) != has(self.sharedFrom)
            - message: only a control plane with a connectionSecretName can be shared;
                set shareWith on the source
              rule: '!has(self.sharedFrom) || !has(self.shareWith) || self.shareWith.size()
                == 0'
          status:
            default:
              observedGeneration: -1
            description: |-
              Status describes the connection. It holds no token, and nothing derived from one. With sharedFrom, it shows only
              the URL, the version, the operator's namespace and the conditions.
            properties:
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
              deletionStartTime:
                description: 'DeletionStartTime is no longer set: a control plane
                  in deletion waits for nothing.'
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              deploymentID:
                description: DeploymentID identifies the Coder deployment at that
                  address.
                type: string
              observedConnectionVersion:
                description: ObservedConnectionVersion is the resourceVersion of the
                  connection Secret that the conditions speak of.
                type: string
              observedGeneration:
                description: ObservedGeneration is the latest generation that the
                  operator has processed, or -1 before the first.
                format: int64
                type: integer
              operatorAccessReady:
                description: OperatorAccessReady is true while Coder accepts that
                  token as an Owner's.
                type: boolean
              operatorNamespace:
                description: OperatorNamespace is where the operator that serves this
                  control plane has its lease and its tokens.
                type: string
              operatorTokenSecretRef:
                description: OperatorTokenSecretRef locates the operator's working
                  copy of the token.
                properties:
                  key:
                    description: Key is the data key.
                    type: string
                  name:
                    description: Name is the name of the Secret.
                    type: string
                  namespace:
                    description: Namespace is the operator's.
                    type: string
                required:
                - key
                - name
                type: object
              tokenExpiryTime:
                description: TokenExpiryTime is when that token expires.
                format: date-time
                pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                type: string
              untrackedKeyCount:
                description: UntrackedKeyCount is the number of such keys.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              untrackedKeys:
                description: |-
                  UntrackedKeys are the oldest 100 keys in Coder that belong to no CoderAIGatewayKey which this operator sees.
                  The operator leaves them alone.
                items:
                  description: CoderUntrackedKey describes a key in Coder that no
                    object tracks.
                  properties:
                    createdAt:
                      description: CreatedAt is when Coder created the key.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    everUsed:
                      description: EverUsed is true if a gateway has connected with
                        the key.
                      type: boolean
                    id:
                      description: ID is Coder's ID for the key, not the key.
                      type: string
                    lastUsedAt:
                      description: LastUsedAt is the key's last heartbeat. It is set
                        only while the key is Unused, so that use costs no write.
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
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              untrackedTokens:
                description: |-
                  UntrackedTokens are the oldest 100 unexpired tokens of the Coder user that an operator minted, and that no
                  control plane here holds. The operator leaves them alone, and looks for them once an hour.
                items:
                  description: CoderUntrackedToken describes a minted token that no
                    control plane here holds.
                  properties:
                    expiresAt:
                      description: ExpiresAt is when it stops working.
                      format: date-time
                      pattern: ^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$
                      type: string
                    name:
                      description: Name is the token's name in Coder.
                      type: string
                  required:
                  - expiresAt
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              url:
                description: URL is the address in use.
                type: string
              username:
                description: Username is the Coder user whose token the operator holds.
                type: string
              version:
                description: Version is Coder's version.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 238 characters, so that <name>-operator-token
            is a valid Secret name
          rule: self.metadata.name.size() <= 238
        - message: <name>-operator-token is the Secret that the operator writes; give
            connectionSecretName another name
          rule: '!has(self.spec.connectionSecretName) || self.spec.connectionSecretName
            != self.metadata.name + ''-operator-token'''
    served: true
    storage: true
    subresources:
      status: {}
