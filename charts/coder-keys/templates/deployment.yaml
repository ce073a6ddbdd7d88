apiVersion: apps/v1
kind: Deployment
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys" "namespace" .Release.Namespace) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "coder-keys.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "coder-keys.labels" (dict "root" $ "labels" .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: coder-keys
      # Long enough for a create in flight to reach its Secret.
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      containers:
        - name: operator
          image: {{ include "coder-keys.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --health-probe-bind-address=:8081
            {{- if .Values.metrics.enabled }}
            - --metrics-bind-address=:8443
            - --metrics-secure={{ .Values.metrics.secure }}
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- $labels := list }}
            {{- range $name, $value := include "coder-keys.commonLabels" . | fromYaml }}
            {{- $labels = append $labels (print $name "=" $value) }}
            {{- end }}
            {{- with $labels }}
            - {{ print "--labels=" (join "," .) | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            {{- $given := list }}
            {{- range .Values.extraEnv }}
            {{- $given = append $given .name }}
            {{- end }}
            {{- if and ((.Values.resources).limits).memory (not (has "GOMEMLIMIT" $given)) }}
            # Near its limit, the operator collects garbage sooner.
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
            {{- end }}
            {{- with .Values.proxy }}
            {{- range $name, $value := dict "HTTP_PROXY" .httpProxy "HTTPS_PROXY" .httpsProxy }}
            {{- if $value }}
            - name: {{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- if or .httpProxy .httpsProxy .noProxy }}
            - name: NO_PROXY
              value: {{ concat (list "$(KUBERNETES_SERVICE_HOST)" ".svc" ".cluster.local") (.noProxy | default list) | join "," | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: probes
              containerPort: 8081
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: 8443
            {{- end }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            timeoutSeconds: 5
          {{- include "coder-keys.fields" (dict
            "resources" .Values.resources
            "securityContext" .Values.securityContext
            "volumeMounts" .Values.extraVolumeMounts) | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "coder-keys.selector" . | nindent 14 }}
      {{- include "coder-keys.fields" (dict
        "affinity" .Values.affinity
        "imagePullSecrets" (include "coder-keys.imagePullSecrets" . | fromYamlArray)
        "nodeSelector" .Values.nodeSelector
        "priorityClassName" .Values.priorityClassName
        "securityContext" .Values.podSecurityContext
        "tolerations" .Values.tolerations
        "volumes" .Values.extraVolumes) | nindent 6 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys" "namespace" .Release.Namespace) }}
spec:
  # Unlike minAvailable, this never blocks a drain at one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "coder-keys.selector" . | nindent 6 }}
