apiVersion: v1
kind: ConfigMap
metadata:
  name: stored-released
data:
  greeting: {{ .Values.nested.greeting }}
