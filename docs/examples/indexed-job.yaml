# One keyed run for each index, against a shared vLLM. docs/RECIPES.md has shard.sh.
# The image holds omnius, jq and, in /work, the tickets. The claim is ReadWriteMany.
apiVersion: batch/v1
kind: Job
metadata:
  name: triage-week-1
spec:
  completionMode: Indexed
  completions: 100
  parallelism: 8
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # Bad input, a question and a blocker need a person. Anything else is tried again, and resumes.
      - action: FailIndex
        onExitCodes: {operator: In, values: [2, 3, 4]}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          image: registry.example/triage
          workingDir: /work
          command:
            - bash
            - -c
            - |
              export OMNIUS_STATE_DIR=$DATA/state-$JOB_COMPLETION_INDEX
              ./shard.sh "$JOB_COMPLETION_INDEX" >"$DATA/$BATCH-$JOB_COMPLETION_INDEX.json"
          env:
            - {name: BATCH, value: week-1}
            - {name: DATA, value: /data}
            - {name: OMNIUS_MODEL, value: vllm/Qwen/Qwen3-8B}
            - {name: OMNIUS_BASE_URL, value: "http://vllm:8000/v1"}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: triage}
