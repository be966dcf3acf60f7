# Prometheus alert rules for runvitals. List this file under `rule_files` in prometheus.yml.
groups:
  - name: runvitals
    rules:
      - alert: RunvitalsCriticalFinding
        expr: runvitals_finding_active{severity="critical"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.finding }} in run {{ $labels.run }} on {{ $labels.host }}"
          description: "`runvitals summary {{ $labels.run }}` says where, and what to do."

      - alert: RunvitalsLastingWarning
        expr: runvitals_finding_active{severity="warning"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.finding }} in run {{ $labels.run }} on {{ $labels.host }}"
          description: "`runvitals summary {{ $labels.run }}` says where, and what to do."

      # The job lived through these, so they are active only for a short while.
      - alert: RunvitalsFault
        expr: >-
          max_over_time(runvitals_finding_active{
            severity="warning", finding=~"gpu-fault|killed|oom-kill|shm-full"}[15m])
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.finding }} in run {{ $labels.run }} on {{ $labels.host }}"

      # Charged memory reaches the limit in any job that reads files. Held memory cannot be reclaimed.
      - alert: RunvitalsMemoryNearLimit
        expr: runvitals_cgroup_memory_held_bytes / runvitals_cgroup_memory_limit_bytes > 0.9
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            Run {{ $labels.run }} holds {{ $value | humanizePercentage }} of its memory limit on
            {{ $labels.host }}

      - alert: RunvitalsGpuIdle
        expr: avg_over_time(runvitals_gpu_utilization_ratio[10m]) < 0.1 and runvitals_gpu_utilization_ratio
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of run {{ $labels.run }} is idle on {{ $labels.host }}"

      # A job that writes a heartbeat has no `hang` finding, but its steps stop all the same.
      - alert: RunvitalsStepsStopped
        expr: runvitals_job_steps_total > 0 and changes(runvitals_job_steps_total[5m]) == 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: "Run {{ $labels.run }} has made no step for half an hour on {{ $labels.host }}"

      - alert: RunvitalsSilent
        expr: time() - runvitals_run_last_sample_timestamp_seconds > 180 and runvitals_run_recorders > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "Run {{ $labels.run }} has stopped recording on {{ $labels.host }}"
          description: Its disk has stalled, or it was killed before it could delete its textfile.
