global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: tenure
    static_configs:
      - targets: ["127.0.0.1:7368", "127.0.0.1:7369"]
