apiVersion: v1
kind: ConfigMap
metadata:
  name: guru
data:
  pipelines.toml: |
    [crawler]
    # Replace this: an example address is refused.
    contact = "ops@example.org"

    [pipelines.small]
    lake = "s3://films/lake"
    movielens = "ml-latest-small"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: guru
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 4
      podFailurePolicy:
        rules:
          # Retry only on 75 (a transient failure) and 137 (SIGKILL).
          - action: FailJob
            onExitCodes: { operator: NotIn, values: [75, 137] }
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 90
          initContainers:
            - &guru
              name: run
              # The image of the Dockerfile. With a registry, use its name and a version tag.
              image: guru:local
              imagePullPolicy: IfNotPresent
              args: [run]
              env: [{ name: GURU_LOG_FORMAT, value: json }]
              # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and any API keys.
              envFrom: [{ secretRef: { name: guru } }]
              # Mount only the file, so that the directory stays writable for downloads.
              volumeMounts:
                - { name: settings, mountPath: /home/guru/pipelines.toml, subPath: pipelines.toml }
          containers:
            - <<: *guru
              name: gc
              args: [gc]
          volumes:
            - { name: settings, configMap: { name: guru } }
