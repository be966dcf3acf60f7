# For `promtool test rules`. Each alert has a run that raises it, and near misses that do not.
rule_files: [../../monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'runvitals_finding_active{run="a",host="n",finding="hang",severity="critical"}', values: 1x20}
      - {series: 'runvitals_finding_active{run="b",host="n",finding="io-bound",severity="warning"}', values: 1x20}
      - {series: 'runvitals_finding_active{run="passed",host="n",finding="io-bound",severity="warning"}', values: 1x10 stale}
      - {series: 'runvitals_finding_active{run="mild",host="n",finding="hang",severity="info"}', values: 1x20}
      - {series: 'runvitals_finding_active{run="c",host="n",finding="gpu-fault",severity="warning"}', values: 1 stale}
    alert_rule_test:
      - alertname: RunvitalsFault
        eval_time: 10m
        exp_alerts:
          - exp_labels: {run: c, host: n, finding: gpu-fault, severity: warning}
            exp_annotations: {summary: gpu-fault in run c on n}
      - alertname: RunvitalsCriticalFinding
        eval_time: 1m
        exp_alerts:
          - exp_labels: {run: a, host: n, finding: hang, severity: critical}
            exp_annotations:
              summary: hang in run a on n
              description: "`runvitals summary a` says where, and what to do."
      - {alertname: RunvitalsLastingWarning, eval_time: 10m}
      - alertname: RunvitalsLastingWarning
        eval_time: 16m
        exp_alerts:
          - exp_labels: {run: b, host: n, finding: io-bound, severity: warning}
            exp_annotations:
              summary: io-bound in run b on n
              description: "`runvitals summary b` says where, and what to do."

  - interval: 1m
    input_series:
      - {series: 'runvitals_cgroup_memory_held_bytes{run="a",host="n",cgroup="/job"}', values: 95x5}
      - {series: 'runvitals_cgroup_memory_limit_bytes{run="a",host="n",cgroup="/job"}', values: 100x5}
      - {series: 'runvitals_cgroup_memory_held_bytes{run="roomy",host="n",cgroup="/b"}', values: 85x5}
      - {series: 'runvitals_cgroup_memory_limit_bytes{run="roomy",host="n",cgroup="/b"}', values: 100x5}
      - {series: 'runvitals_cgroup_memory_held_bytes{run="unlimited",host="n",cgroup="/"}', values: 500x5}
    alert_rule_test:
      - alertname: RunvitalsMemoryNearLimit
        eval_time: 2m
        exp_alerts:
          - exp_labels: {run: a, host: n, cgroup: /job, severity: warning}
            exp_annotations: {summary: Run a holds 95% of its memory limit on n}

  - interval: 1m
    input_series:
      - {series: 'runvitals_gpu_utilization_ratio{run="a",host="n",gpu="1"}', values: 0x25}
      - {series: 'runvitals_gpu_utilization_ratio{run="a",host="n",gpu="0"}', values: 0x12 1 1 0x12}
      - {series: 'runvitals_gpu_utilization_ratio{run="ended",host="n",gpu="2"}', values: 0x18 stale}
    alert_rule_test:
      - alertname: RunvitalsGpuIdle
        eval_time: 22m
        exp_alerts:
          - exp_labels: {run: a, host: n, gpu: "1", severity: warning}
            exp_annotations: {summary: GPU 1 of run a is idle on n}

  - interval: 1m
    input_series:
      - {series: 'runvitals_job_steps_total{run="a",host="n"}', values: 0+10x4 40x40}
      - {series: 'runvitals_job_steps_total{run="slow",host="n"}', values: 1x19 2x19 3x5}
      - {series: 'runvitals_job_steps_total{run="starting",host="n"}', values: 0x45}
    alert_rule_test:
      - alertname: RunvitalsStepsStopped
        eval_time: 36m
        exp_alerts:
          - exp_labels: {run: a, host: n, severity: warning}
            exp_annotations: {summary: Run a has made no step for half an hour on n}

  - interval: 1m
    input_series:
      - {series: 'runvitals_run_last_sample_timestamp_seconds{run="a",host="n"}', values: 0x10}
      - {series: 'runvitals_run_recorders{run="a",host="n"}', values: 1x10}
      - {series: 'runvitals_run_last_sample_timestamp_seconds{run="alive",host="n"}', values: 0+60x10}
      - {series: 'runvitals_run_recorders{run="alive",host="n"}', values: 1x10}
      - {series: 'runvitals_run_last_sample_timestamp_seconds{run="ended",host="n"}', values: 0x10}
      - {series: 'runvitals_run_recorders{run="ended",host="n"}', values: 0x10}
    alert_rule_test:
      - alertname: RunvitalsSilent
        eval_time: 8m
        exp_alerts:
          - exp_labels: {run: a, host: n, severity: warning}
            exp_annotations:
              summary: Run a has stopped recording on n
              description: Its disk has stalled, or it was killed before it could delete its textfile.
