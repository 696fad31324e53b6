groups:
  - name: tenure
    rules:
      # A cache that is still filling looks like a leak, so wait for longer than your service takes to warm up.
      - alert: TenureLeak
        expr: tenure_leak_sites > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} leaks {{ $labels.type }} on {{ $labels.space }}"

      - alert: TenureFault
        expr: tenure_findings{kind=~"double-release|release-in-use|out-of-memory"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has a finding of the kind {{ $labels.kind }}"

      - alert: TenureDeviceNearlyFull
        expr: sum without (part) (tenure_memory_bytes) / tenure_capacity_bytes > 0.95
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.space }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      # tenure serve goes on answering after the program has ended.
      - alert: TenureRecordingStopped
        expr: time() - tenure_last_sample_timestamp_seconds > 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has recorded nothing for 10 minutes"
