# Has the shape of the Deployment in Coder's coder-ai-gateway chart. The image is never pulled.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coder-ai-gateway
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: coder-ai-gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: coder-ai-gateway
    spec:
      terminationGracePeriodSeconds: 330
      containers:
        - name: coder
          image: coder
          command: [/opt/coder]
          args: [ai-gateway, start]
          env:
            - {name: CODER_AI_GATEWAY_KEY_FILE, value: /etc/coder/ai-gateway-auth/key}
          ports:
            - {name: http, containerPort: 4001}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          volumeMounts:
            - {name: ai-gateway-auth, mountPath: /etc/coder/ai-gateway-auth, readOnly: true}
      volumes:
        - name: ai-gateway-auth
          secret:
            secretName: ai-gateway-key
            items:
              - {key: key, path: key}
